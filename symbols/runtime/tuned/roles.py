"""What each operand of a node is for. `bind` does not say which arrays are weights, so their use has to."""

from __future__ import annotations

from symbols.core.graph import Graph, Node, Output, walk

_WEIGHTS = frozenset({"weight", "bias", "gamma", "beta", "moving_mean", "moving_var", "parameters"})

# The operators that read only the shapes of their operands from this position on.
_SHAPES_FROM = {
    "zeros_like": 0,
    "ones_like": 0,
    "shape_array": 0,
    "size_array": 0,
    "_contrib_arange_like": 0,
    "slice_like": 1,
    "broadcast_like": 1,
    "reshape_like": 1,
}


def read_operands(node: Node) -> list[Output]:
    """The operands whose values matter."""
    return [] if node.is_variable else list(node.operands[: _SHAPES_FROM.get(node.op.name)])


def weight_operands(node: Node) -> dict[int, Output]:
    """A layer's weights, by their position among its operands."""
    named = [] if node.is_variable else zip(node.op.input_names(), node.operands)
    return {at: operand for at, (name, operand) in enumerate(named) if at and name in _WEIGHTS}


def _data_operands(node: Node) -> list[Output]:
    weights = weight_operands(node)
    return [operand for at, operand in enumerate(read_operands(node)) if at not in weights]


def data_names(graph: Graph) -> set[str]:
    """The variables that are read afresh on each run. The others only make weights, which a plan builds in."""
    weights = {node.name for node in walk(graph.heads, read_operands) if node.is_variable}
    weights -= {node.name for node in walk(graph.heads, _data_operands) if node.is_variable}
    return set(graph.input_names) - weights
