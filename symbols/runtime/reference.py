"""The plain engine: it runs a graph node by node, exactly as it was given. Verification relies on that."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from symbols.core.dims import Array, Type
from symbols.core.errors import GraphError, located
from symbols.core.graph import Graph, Node, Output
from symbols.core.infer import infer
from symbols.core.registry import Operator

Step = Callable[[Node, Operator, list[Array]], list[Array]]


def compute(node: Node, op: Operator, operands: list[Array]) -> list[Array]:
    with located(node):
        return op.compute(*operands)


def evaluate(graph: Graph, arrays: Mapping[str, Array], step: Step = compute) -> list[Array]:
    """Compute the heads from the variables' values. A caller's own `step` can watch or replace each node's results."""
    missing = [name for name in graph.input_names if name not in arrays]
    if missing:
        raise GraphError(f"no value was given for {', '.join(map(repr, missing))}")
    operators = sized_operators(graph, arrays)
    last_reader = {source: node for node in graph.steps for source in node.operands}
    kept = set(graph.heads)
    values = {Output(node): arrays[node.name] for node in graph.live_nodes if node.is_variable}
    for node, op in operators.items():
        values.update(zip(node.outputs, step(node, op, [values[source] for source in node.operands])))
        for tensor in {*node.operands, *node.outputs} - kept:
            if last_reader.get(tensor, node) is node:
                del values[tensor]
    return [values[head] for head in graph.heads]


def sized_operators(graph: Graph, arrays: Mapping[str, Array]) -> dict[Node, Operator]:
    """Each step's operator, with the sizes filled in that it leaves to inference (`zeros` for an unknown batch)."""
    operators = {node: node.op for node in graph.steps}
    if unsized := [node for node, op in operators.items() if op.is_open()]:
        types = infer(graph, {name: Type(x.shape, x.dtype) for name, x in arrays.items()})
        for node in unsized:
            with located(node):
                operators[node] = node.op.sized(types[Output(node)].static_shape)
    return operators
