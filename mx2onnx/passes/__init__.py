"""Rewrites of the ONNX graph, one a module. Constants are folded earlier, as nodes are written."""

from mx2onnx.graph import Graph
from mx2onnx.passes.dead_nodes import drop_dead_nodes


def simplify(graph: Graph) -> None:
    drop_dead_nodes(graph)
