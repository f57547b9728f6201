"""Describes a model for `mx2onnx inspect`, even if parts of it are unsupported or invalid."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from mx2onnx.cli.results import Result, describe_tensor
from mx2onnx.exporter.inputs.fitting import Fitter
from mx2onnx.exporter.inputs.guessing import complete_inputs
from mx2onnx.exporter.inputs.spec import Input, require_weights
from mx2onnx.exporter.model import ModelOptions, given_inputs
from mx2onnx.exporter.rewrites.attributes import without_attributes
from mx2onnx.exporter.rewrites.editing import map_nodes
from mx2onnx.exporter.rewrites.inference import derive_inference_model
from mx2onnx.exporter.rewrites.integers import cast_integer_inputs
from mx2onnx.exporter.source import Source
from mx2onnx.exporter.support import attribute_problems, supported_tensors, unknown_attributes, unsupported_nodes
from symbols.core.dims import Type
from symbols.core.errors import Error, listing
from symbols.core.graph import Graph, Node, Output

_INVALID = "invalid "
"""Put in front of a node's operator, this makes every later step treat the node as unsupported."""
_PROBLEM = "__problem__"
"""The attribute in which such a node carries its error message."""
_MAX_SHAPE_ERRORS = 10


def describe_model(source: Source, options: ModelOptions) -> Result:
    """The graph is listed as it was saved. The blockers are those of the graph that `export` would convert."""
    unsupported, blockers = unsupported_nodes(source.graph), list(attribute_problems(source.graph))
    source = replace(source, graph=map_nodes(source.graph, _made_readable))
    given = given_inputs(source, options)
    exported = source if options.outputs else derive_inference_model(source, force=False)
    blockers += _blockers(exported, given)

    source = cast_integer_inputs(source, given)
    needed = [x for x in given if x.name in exported.graph.input_names or x.shape is not None]
    types, assumptions, notes = _infer_types(source, needed)
    variables = {x.node.name: each for x, each in types.items() if x.node.is_variable}

    def tensors(outputs: Iterable[Output]) -> list[Result]:
        return [describe_tensor(x.name, types.get(x)) for x in outputs]

    def layer(node: Node) -> Result:
        weights = {x.node.name for x in node.operands if x.node.is_variable} & source.weights.keys()
        return {
            "name": node.name,
            "operator": node.kind.removeprefix(_INVALID),
            "outputs": tensors(node.outputs),
            "parameters": sum(math.prod(source.weights[name].shape) for name in weights),
        }

    return {
        "inputs": [describe_tensor(each.name, variables.get(each.name)) for each in given],
        "outputs": tensors(source.graph.heads),
        "layers": [layer(node) for node in source.graph.steps],
        "parameters": sum(x.size for x in source.weights.values()),
        "weight_bytes": sum(x.nbytes for x in source.weights.values()),
        "missing_weights": source.missing_weights,
        "unsupported": {kind: [node.name for node in nodes] for kind, nodes in unsupported.items()},
        "changes": exported.changes,
        "assumptions": assumptions,
        "notes": notes,
        "blockers": blockers + notes,
    }


def _made_readable(node: Node) -> Node:
    """Drop the node's unknown attributes. If it still cannot be parsed, record why and mark it as invalid."""
    node = without_attributes(node, unknown_attributes(node))
    try:
        if node.is_supported:
            node.op.spread(node.operands)
    except Error as error:
        problem = str(error) if error.place else f"{node}: {error}"
        return replace(node, op_name=_INVALID + node.kind, attrs={_PROBLEM: problem})
    return node


def _blockers(source: Source, given: Sequence[Input]) -> Iterator[str]:
    for kind, nodes in unsupported_nodes(source.graph).items():
        if kind.startswith(_INVALID):
            yield from (node.attrs[_PROBLEM] for node in nodes)
        else:
            names = listing([node.name for node in nodes])
            yield f"operator {kind!r} at {names} needs a plugin; `mx2onnx export` prints an outline of one"
    try:
        require_weights(source, given)
    except Error as error:
        yield str(error)


def _infer_types(source: Source, given: Sequence[Input]) -> tuple[dict[Output, Type], list[str], list[str]]:
    """Return the types that can be inferred, the assumptions about the inputs, and the errors that were met."""
    graph, broken, errors = source.graph, list[object](), list[str]()
    while len(broken) < _MAX_SHAPE_ERRORS:
        supported = supported_tensors(graph, broken)
        part = replace(source, graph=Graph([*supported, *map(Output, graph.variables)]))
        live = set(Graph(supported).input_names)
        inputs, assumptions = [x for x in given if x.name in live or x.shape is not None], list[str]()
        try:
            if not errors:
                inputs, assumptions = complete_inputs(part, inputs, declared_are_examples=True)
        except Error as error:
            errors.append(str(error))
        try:
            return Fitter(part).types(inputs), assumptions, errors
        except Error as error:
            broken.append(error.place)
            if not any(str(error) in each for each in errors):
                errors.append(str(error))
    return {}, [], errors
