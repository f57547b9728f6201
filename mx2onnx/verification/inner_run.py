"""What the check of each node needs from a converted model: one run in which its inner tensors can be read."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from mx2onnx.verification.distributions import Draw
from symbols.core.dims import Array, Type
from symbols.core.errors import GraphError
from symbols.core.graph import Graph, Node, Output
from symbols.core.infer import infer
from symbols.ops.control_flow import ControlFlow


class Pass(NamedTuple):
    """One pass through a subgraph. The last three fields are those of an `InnerRun` of it."""

    number: int
    operands: Sequence[Array]
    arrays: Mapping[str, Array]
    types: Mapping[Output, Type]
    is_realistic: bool


@dataclass(kw_only=True)
class InnerRun(ABC):
    """One run of the whole model, or one pass through a loop or branch.

    Attributes:
        graph: The MXNet graph.
        arrays: The values of its variables.
        types: The types of its tensors.
        names: What the report calls each tensor.
        parents: The control-flow nodes around the graph, outermost first.
        is_realistic: False if the model might never meet these values, so that an overflow means nothing.
    """

    graph: Graph
    arrays: Mapping[str, Array]
    types: Mapping[Output, Type]
    names: Mapping[Output, str]
    parents: tuple[Node, ...] = ()
    is_realistic: bool = True

    @abstractmethod
    def has_results(self, node: Node) -> list[bool]:
        """For each of a node's results, whether the converted model has it, and has not merged or dropped it."""

    @abstractmethod
    def take_results(self, node: Node) -> list[Array | None]:
        """Run as far as a node, and return those of its results that the model has. Nodes are taken in order."""

    @abstractmethod
    def open_sampler(self, node: Node) -> AbstractContextManager[Draw]:
        """Yield a function that runs a random node again, on the same operands, and returns the results that it has."""

    @abstractmethod
    def subgraph_runs(self, node: Node, op: ControlFlow, operands: Sequence[Array]) -> Iterator[InnerRun]:
        """Passes through the subgraphs of a loop or branch that has just been taken."""

    def remaining_outputs(self) -> Iterator[tuple[int, str, Array]]:
        """The position, name and value of each output of the model that was not among the results of a node."""
        return iter(())

    def approximation_error(self, node: Node, operands: Sequence[Array]) -> float:
        """The absolute error that the runtime's approximations may add at a node."""
        return 0.0

    def exposes_random_draws(self) -> bool:
        """Whether every random operator's results can be read, so that both sides can share them."""
        return all(any(self.has_results(node)) for node in self.graph.steps if node.op.contains_random())

    def subgraph_passes(self, op: ControlFlow, operands: Sequence[Array]) -> list[list[Pass]]:
        """The first and the last pass through each subgraph. One that did not run gets the node's own operands."""
        recorded, passes = _record_passes(op, operands), [list[Pass]() for _ in op.subgraphs]
        for index, graph in enumerate(op.subgraphs):
            for number, inner in recorded.get(index, {0: operands}).items():
                arrays = op.bind(index, inner)
                with suppress(GraphError):  # a branch that is not taken may be meant for other shapes
                    types = infer(graph, {name: Type(x.shape, x.dtype) for name, x in arrays.items()})
                    passes[index].append(Pass(number, inner, arrays, types, self.is_realistic and index in recorded))
        return passes


def _record_passes(op: ControlFlow, operands: Sequence[Array]) -> dict[int, dict[int, Sequence[Array]]]:
    """Run the operator, and return the operands of each subgraph's first and last pass, by the number of the pass."""
    passes: dict[int, dict[int, Sequence[Array]]] = {}

    def call(subgraph: int, inner: Sequence[Array]) -> list[Array]:
        earlier = passes.get(subgraph)
        passes[subgraph] = {0: earlier[0], max(earlier) + 1: inner} if earlier else {0: inner}
        return op.call(subgraph, inner)

    op.replace(call=call).compute(*operands)
    return passes
