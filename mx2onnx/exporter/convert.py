"""Converts an MXNet graph, with its weights and input types, to an ONNX graph."""

from __future__ import annotations

from collections.abc import Sequence

from mx2onnx.exporter import passes
from mx2onnx.exporter.inputs.spec import Input
from mx2onnx.exporter.naming import Names
from mx2onnx.exporter.source import Source
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Graph
from symbols.core.dims import Dim, Type


def convert(source: Source, inputs: Sequence[Input], opset: int) -> Graph:
    """Translate every node for the opset, and apply the passes."""
    names = Names(source.graph)
    g = Builder(opset, names.taken)
    sizes: dict[str, Dim] = {}
    g.graph.inputs = [g.value(each.type(sizes), each.name) for each in inputs]
    variables = {name: g.value(Type(x.shape, x.dtype), name, x) for name, x in source.weights.items()}
    variables |= {each.name: each for each in g.graph.inputs}
    for name, head in zip(names.heads, g.translate(source.graph, variables, names.tensors)):
        output = g.add_output(head)
        output.name, output.is_named = name, True
    passes.run_passes(g)
    return g.graph
