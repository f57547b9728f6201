"""Converts an MXNet graph, with its weights and input types, to an ONNX graph."""

from __future__ import annotations

from collections.abc import Sequence

from mx2onnx.exporter.passes.attention import fuse_attention
from mx2onnx.exporter.passes.batch_norm import fold_batch_norms
from mx2onnx.exporter.passes.repeated_initializers import merge_repeated_initializers
from mx2onnx.exporter.passes.unsigned_weights import make_weights_unsigned
from mx2onnx.exporter.passes.wrong_fusions import prevent_norm_fusion, prevent_pad_fusion
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Graph
from mx2onnx.ir.registry import TRANSLATIONS
from mx2onnx.ir.target import Target
from mx2onnx.source.inputs.spec import Input
from mx2onnx.source.model import Source
from mx2onnx.source.naming import Names
from mx2onnx.source.support import require_support
from symbols.core.dims import Dim, Type


def convert(source: Source, inputs: Sequence[Input], opset: int, target: Target) -> Graph:
    """Translate every node for the opset and the target runtime, and apply the passes."""
    if opset > target.last_opset:
        target.refuse(f"opset {opset}", f"choose opset {target.last_opset} or an earlier one")
    require_support(source.graph, TRANSLATIONS.covers)
    names = Names(source.graph)
    g = Builder(opset, names.taken, target=target)
    sizes: dict[str, Dim] = {}
    g.graph.inputs = [g.value(spec.type(sizes), spec.name) for spec in inputs]
    variables = {name: g.value(Type(x.shape, x.dtype), name, x) for name, x in source.weights.items()}
    variables |= {value.name: value for value in g.graph.inputs}
    for name, head in zip(names.heads, g.translate(source.graph, variables, names.tensors)):
        output = g.add_output(head)
        output.name, output.is_named = name, True
    for value in g.graph.inputs + g.graph.outputs:
        if value.dtype not in target.interface_dtypes:
            target.refuse(f"{value.dtype} inputs and outputs, such as {value.name!r}", "export for another target")
    g.graph.drop_dead_nodes()
    fuse_attention(g)
    g.graph.drop_dead_nodes()
    fold_batch_norms(g)
    make_weights_unsigned(g)
    prevent_pad_fusion(g)
    prevent_norm_fusion(g)
    merge_repeated_initializers(g.graph)
    return g.graph
