"""Passes over the finished ONNX graph, one in each module. Constants are folded earlier, as the nodes are written."""

from mx2onnx.exporter.passes.attention import fuse_attention
from mx2onnx.exporter.passes.batch_norm import fold_batch_norms
from mx2onnx.exporter.passes.dead_nodes import drop_dead_nodes
from mx2onnx.exporter.passes.repeated_initializers import merge_repeated_initializers
from mx2onnx.exporter.passes.unsigned_weights import make_weights_unsigned
from mx2onnx.exporter.passes.wrong_fusions import prevent_norm_fusion, prevent_pad_fusion
from mx2onnx.ir.builder import Builder


def run_passes(g: Builder) -> None:
    """Apply every pass to the builder's graph."""
    drop_dead_nodes(g.graph)
    fuse_attention(g)
    drop_dead_nodes(g.graph)
    fold_batch_norms(g)
    make_weights_unsigned(g)
    prevent_pad_fusion(g)
    prevent_norm_fusion(g)
    merge_repeated_initializers(g.graph)
