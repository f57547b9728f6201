"""Describing a model, as far as that can be done when parts of it are unsupported or unknown."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mx2onnx.cli.results import Result, describe_tensor
from mx2onnx.exporter.inputs.fitting import Fitter
from mx2onnx.exporter.inputs.guessing import complete_inputs
from mx2onnx.exporter.inputs.spec import Input
from mx2onnx.exporter.source import Source
from mx2onnx.exporter.support import supported_tensors, unsupported_nodes
from symbols.core.errors import ShapeError
from symbols.core.graph import Graph, Node, Output


def describe_model(source: Source, given: Sequence[Input]) -> Result:
    graph = source.graph
    supported = supported_tensors(graph)
    part = replace(source, graph=Graph([*supported, *map(Output, graph.variables)]))
    live = set(Graph(supported).input_names)
    inputs = [each for each in given if each.name in live or each.shape is not None]
    assumptions, notes = list[str](), list[str]()
    try:
        inputs, assumptions = complete_inputs(part, inputs, open_declared=True)
    except ShapeError as problem:
        notes = [str(problem)]
    types = Fitter(part).types(inputs)
    variables = {node.name: types[Output(node)] for node in graph.variables}

    def weight_count(node: Node) -> int:
        names = {x.node.name for x in node.operands if x.node.is_variable} & source.weights.keys()
        return sum(math.prod(source.weights[name].shape) for name in names)

    def tensors(outputs: Iterable[Output]) -> list[Result]:
        return [describe_tensor(x.name, types.get(x)) for x in outputs]

    return {
        "inputs": [describe_tensor(each.name, variables[each.name]) for each in given],
        "outputs": tensors(graph.heads),
        "layers": [
            {"name": x.name, "operator": x.kind, "outputs": tensors(x.outputs), "parameters": weight_count(x)}
            for x in graph.steps
        ],
        "parameters": sum(x.size for x in source.weights.values()),
        "weight_bytes": sum(x.nbytes for x in source.weights.values()),
        "missing_weights": source.missing_weights,
        "unsupported": {kind: [node.name for node in nodes] for kind, nodes in unsupported_nodes(graph).items()},
        "assumptions": assumptions,
        "notes": notes,
    }
