"""The graph: its nodes, their outputs, and their topological order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from symbols.core import attrs, limits
from symbols.core.errors import GraphError, located, require
from symbols.core.forking import cached_property
from symbols.core.registry import OPERATORS, Operator, lookup

_T = TypeVar("_T")

POSITION = "__position__"
"""The attribute that records the order of an imported model's inputs."""


class Output(NamedTuple):
    """One tensor of a graph."""

    node: Node
    slot: int = 0

    @property
    def name(self) -> str:
        """The name that MXNet's `list_outputs` gives this tensor."""
        node = self.node
        return node.name if node.is_variable else f"{node.name}_{node.output_names[self.slot]}"


@dataclass(eq=False, repr=False)
class Node:
    """A variable or an operator call. Attributes are parsed only when `op` is read, so that any graph can be loaded."""

    name: str
    op_name: str = "null"
    attrs: dict[str, str] = field(default_factory=dict)
    inputs: Sequence[Output] = ()
    subgraphs: Sequence[Graph] = ()
    numpy_shapes: bool = False
    slots_used: int = 1
    """How many outputs the symbol file refers to. For an unsupported operator, the real number is unknown."""

    def __repr__(self) -> str:
        return f"variable {self.name!r}" if self.is_variable else f"node {self.name!r} ({self.kind})"

    @property
    def is_variable(self) -> bool:
        return self.op_name == "null"

    @property
    def kind(self) -> str:
        """The node's key in the operator table."""
        return f"Custom:{self.attrs.get('op_type')}" if self.op_name == "Custom" else self.op_name

    @property
    def is_supported(self) -> bool:
        return self.kind in OPERATORS

    @cached_property
    def op(self) -> Operator:
        texts = {key: text for key, text in self.attrs.items() if (self.op_name, key) != ("Custom", "op_type")}
        with located(self):
            op = lookup(self.kind).parse(texts, self.subgraphs, self.numpy_shapes)
            require(0 < op.output_count() <= limits.OUTPUTS, f"a node must have 1 to {limits.OUTPUTS:,} outputs")
            if self.slots_used > op.output_count():
                raise GraphError(
                    f"the graph uses output {self.slots_used - 1}, but the operator has only {op.output_count()}"
                )
        return op

    @property
    def operands(self) -> Sequence[Output]:
        """The inputs that the result depends on, which are all except the label of a loss head."""
        return self.inputs[:-1] if self.is_supported and OPERATORS[self.kind].has_label else self.inputs

    @property
    def value_operands(self) -> Sequence[Output]:
        """The operands whose values are read, and not only their shapes."""
        return () if self.is_variable else self.operands[: len(self.operands) - len(self.op.shape_inputs)]

    @property
    def weight_operands(self) -> dict[int, Output]:
        """The operands that hold learned parameters, by their position."""
        named = () if self.is_variable else zip(self.op.input_names(), self.operands)
        return {at: operand for at, (name, operand) in enumerate(named) if name in self.op.weight_inputs}

    @cached_property
    def output_names(self) -> Sequence[str]:
        if self.is_supported:
            return self.op.output_names()
        return ["output"] if self.slots_used == 1 else [f"output{slot}" for slot in range(self.slots_used)]

    @property
    def outputs(self) -> list[Output]:
        return [Output(self, slot) for slot in range(len(self.output_names))]


def walk(heads: Iterable[Output], edges: Callable[[Node], Sequence[Output]]) -> list[Node]:
    """The nodes that `heads` depend on, in MXNet's topological order."""
    return post_order((head.node for head in heads), lambda node: (each.node for each in edges(node)))


def post_order(roots: Iterable[_T], needs: Callable[[_T], Iterable[_T]]) -> list[_T]:
    """The roots and all that they need, each after what it needs. Graphs are too deep for recursion."""
    order: list[_T] = []
    seen: set[_T] = set()
    stack: list[tuple[_T | None, Iterable[_T]]] = [(None, iter(roots))]
    while stack:
        item, pending = stack[-1]
        unseen = next((each for each in pending if each not in seen), None)
        if unseen is not None:
            seen.add(unseen)
            stack.append((unseen, iter(needs(unseen))))
        else:
            stack.pop()
            if item is not None:
                order.append(item)
    return order


class Graph:
    """The output tensors (`heads`) and all nodes that they depend on. Variables with the same name are one input."""

    def __init__(self, heads: Iterable[Output]) -> None:
        self.heads = tuple(heads)

    @cached_property
    def nodes(self) -> list[Node]:
        return walk(self.heads, lambda node: node.inputs)

    @cached_property
    def live_nodes(self) -> list[Node]:
        """The nodes that inference needs. Those that only compute a label are left out."""
        return walk(self.heads, lambda node: node.operands)

    @cached_property
    def steps(self) -> list[Node]:
        """The live nodes that are not variables."""
        return [node for node in self.live_nodes if not node.is_variable]

    @cached_property
    def variables(self) -> list[Node]:
        """The variables in topological order, except that those with a `POSITION` are sorted by it."""
        variables = [node for node in self.nodes if node.is_variable]
        placed = [node for node in variables if POSITION in node.attrs]
        ordered = iter(sorted(placed, key=lambda node: attrs.parse(node.attrs[POSITION], int)))
        return [next(ordered) if POSITION in node.attrs else node for node in variables]

    @cached_property
    def input_names(self) -> list[str]:
        """The distinct names of the live variables, in the order of `variables`."""
        live = {node.name for node in self.live_nodes if node.is_variable}
        return list(dict.fromkeys(node.name for node in self.variables if node.name in live))

    @cached_property
    def auxiliary(self) -> set[Node]:
        return {
            source.node
            for node in self.nodes
            if node.is_supported and OPERATORS[node.kind].auxiliary
            for name, source in zip(node.op.input_names(), node.inputs)
            if name in node.op.auxiliary and source.node.is_variable
        }

    @cached_property
    def arguments(self) -> list[Node]:
        return [node for node in self.variables if node not in self.auxiliary]

    @cached_property
    def auxiliary_states(self) -> list[Node]:
        return [node for node in self.variables if node in self.auxiliary]

    def rebuilt(
        self, replacements: Mapping[Output, Output] | None = None, edit: Callable[[Node], Node] | None = None
    ) -> Graph:
        """Return a copy, which shares the variables with this graph unless `edit` changes them.

        Args:
            replacements: Tensors to use in place of some of this graph's.
            edit: Returns what to use for the copy of a node. It is applied in subgraphs too.
        """
        replacements, copies = replacements or {}, dict[Node, Node]()

        def kept(tensors: Iterable[Output]) -> list[Output]:
            return [x for x in tensors if x not in replacements]

        def redirected(tensors: Iterable[Output]) -> list[Output]:
            return [replacements[x] if x in replacements else Output(copies[x.node], x.slot) for x in tensors]

        for node in walk(kept(self.heads), lambda node: kept(node.inputs)):
            copy = node
            if not node.is_variable:
                bodies = [body.rebuilt(edit=edit) for body in node.subgraphs] if edit else node.subgraphs
                copy = replace(node, attrs=dict(node.attrs), inputs=redirected(node.inputs), subgraphs=bodies)
            copies[node] = edit(copy) if edit else copy
        return Graph(redirected(self.heads))

    def all_steps(self) -> list[Node]:
        """The steps, and those of their subgraphs."""
        return self.steps + [inner for node in self.steps for graph in node.subgraphs for inner in graph.all_steps()]
