"""Rewrites of the ONNX graph, one a module. Constants are folded and identities left out earlier, as it is written."""

from mx2onnx.exporter.passes.batch_norm import fold_batch_norms
from mx2onnx.exporter.passes.dead_nodes import drop_dead_nodes
from mx2onnx.exporter.passes.repeated_initializers import merge_repeated_initializers
from mx2onnx.ir.graph import Graph


def simplify(graph: Graph) -> None:
    drop_dead_nodes(graph)
    fold_batch_norms(graph)
    merge_repeated_initializers(graph)
