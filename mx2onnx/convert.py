"""From an MXNet graph, its weights and the types of its inputs to the finished ONNX graph."""

from __future__ import annotations

from collections.abc import Mapping

from mx2onnx import graph as onnx_graph
from mx2onnx import passes
from mx2onnx.builder import Builder
from mx2onnx.naming import Names
from symbols.dims import Array, Type
from symbols.graph import Graph


def convert(graph: Graph, weights: Mapping[str, Array], inputs: Mapping[str, Type], opset: int) -> onnx_graph.Graph:
    names = Names(graph)
    g = Builder(opset, names.taken)
    variables = {name: g.value(each, name) for name, each in inputs.items()}
    g.graph.inputs = list(variables.values())
    variables |= {name: g.value(Type(x.shape, x.dtype), name, x) for name, x in weights.items()}
    for name, head in zip(names.heads, g.translate(graph, variables, names.tensors)):
        output = g.add_output(head)
        output.name, output.is_named = name, True
    passes.simplify(g.graph)
    return g.graph
