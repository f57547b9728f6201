"""Which variables are weights. `bind` does not say, so it is derived from how the graph uses them."""

from __future__ import annotations

from symbols.core.graph import Graph, Node, Output, walk


def _data_operands(node: Node) -> list[Output]:
    weights = node.weight_operands
    return [operand for at, operand in enumerate(node.value_operands) if at not in weights]


def data_names(graph: Graph) -> set[str]:
    """The variables that are read again on each run. The others are only used for weights, which a plan stores."""
    weights = {node.name for node in walk(graph.heads, lambda node: node.value_operands) if node.is_variable}
    weights -= {node.name for node in walk(graph.heads, _data_operands) if node.is_variable}
    return set(graph.input_names) - weights
