"""Rewrites of the ONNX graph, one a module. Constants are folded and identities left out earlier, as it is written."""

from mx2onnx.graph import Graph
from mx2onnx.passes.batch_norm import fold_batch_norms
from mx2onnx.passes.dead_nodes import drop_dead_nodes
from mx2onnx.passes.repeated_initializers import merge_repeated_initializers


def simplify(graph: Graph) -> None:
    drop_dead_nodes(graph)
    fold_batch_norms(graph)
    merge_repeated_initializers(graph)
