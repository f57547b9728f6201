"""Describes what can be exported: the operators, and a model even if parts of it are unsupported or invalid."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from mx2onnx.ir import opsets
from mx2onnx.ir.registry import TRANSLATIONS, required_onnx_operators
from mx2onnx.plugins import load_installed_plugins
from mx2onnx.results import InspectResult, LayerInfo, OperatorInfo, OperatorsResult, TensorInfo
from mx2onnx.source.inputs.fitting import Fitter
from mx2onnx.source.inputs.guessing import complete_inputs
from mx2onnx.source.inputs.spec import Input, require_weights
from mx2onnx.source.model import Source
from mx2onnx.source.options import ModelOptions
from mx2onnx.source.preparation import given_inputs, inference_part, open_model
from mx2onnx.source.rewrites.attributes import without_attributes
from mx2onnx.source.rewrites.integers import cast_integer_inputs
from mx2onnx.source.support import attribute_problems, supported_tensors, unknown_attributes, unsupported_nodes
from symbols.core.dims import Type
from symbols.core.errors import Error, listing
from symbols.core.graph import Graph, Node, Output
from symbols.core.registry import OPERATORS

_INVALID = "invalid "
"""Put in front of a node's operator, this makes every later step treat the node as unsupported."""
_PROBLEM = "__problem__"
"""The attribute in which such a node carries its error message."""
_MAX_SHAPE_ERRORS = 10


def get_operator_support(opset_version: int | None = None) -> list[str]:
    """List the MXNet operators that can be exported.

    Args:
        opset_version: The ONNX opset, from 12 to 28. The default is 17.

    Returns:
        The operators' names in sorted order, including aliases and the operators of installed plugins.

    Raises:
        UnsupportedError: The opset is out of range.

    Example:
        >>> "Convolution" in get_operator_support(13)
        True
    """
    load_installed_plugins()
    opset = opsets.chosen(opset_version)
    return sorted(
        name
        for name, operator in OPERATORS.items()
        if TRANSLATIONS.find(operator) and all(opsets.is_available(x, opset) for x in required_onnx_operators(operator))
    )


def list_operators(opset: int | None) -> OperatorsResult:
    names = sorted(
        {OPERATORS[name].name for name in get_operator_support(opset)}, key=lambda name: (name.lower(), name)
    )
    operators = [OperatorInfo(name, list(OPERATORS[name].aliases)) for name in names]
    return OperatorsResult(opset=opsets.chosen(opset), operators=operators)


def inspect_model(options: ModelOptions) -> InspectResult:
    """The graph is listed as it was saved. The blockers are those of the graph that `export` would convert."""
    load_installed_plugins()
    with open_model(options) as source:
        return _describe(source, options)


def _describe(source: Source, options: ModelOptions) -> InspectResult:
    unsupported, blockers = unsupported_nodes(source.graph, TRANSLATIONS.covers), list(attribute_problems(source.graph))
    source = replace(source, graph=source.graph.rebuilt(edit=_made_readable))
    given, exported = given_inputs(source, options), inference_part(source, options)
    blockers += _blockers(exported, given)

    source = cast_integer_inputs(source, given)
    needed = [x for x in given if x.name in exported.graph.input_names or x.shape is not None]
    types, assumptions, notes = _infer_types(source, needed)
    variables = {x.node.name: found for x, found in types.items() if x.node.is_variable}

    def tensors(outputs: Iterable[Output]) -> list[TensorInfo]:
        return [TensorInfo.of(x.name, types.get(x)) for x in outputs]

    def layer(node: Node) -> LayerInfo:
        weights = {x.node.name for x in node.operands if x.node.is_variable} & source.weights.keys()
        parameters = sum(source.weights[name].size for name in weights)
        return LayerInfo(node.name, node.kind.removeprefix(_INVALID), tensors(node.outputs), parameters)

    return InspectResult(
        source=source.file_names,
        inputs=[TensorInfo.of(spec.name, variables.get(spec.name)) for spec in given],
        outputs=tensors(source.graph.heads),
        layers=list(map(layer, source.graph.steps)),
        parameters=sum(x.size for x in source.weights.values()),
        weight_bytes=sum(x.nbytes for x in source.weights.values()),
        missing_weights=source.missing_weights,
        unsupported={kind: [node.name for node in nodes] for kind, nodes in unsupported.items()},
        changes=list(exported.changes),
        assumptions=assumptions,
        notes=notes,
        blockers=blockers + notes,
    )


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
    for kind, nodes in unsupported_nodes(source.graph, TRANSLATIONS.covers).items():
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
        supported = supported_tensors(graph, TRANSLATIONS.covers, broken)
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
            if not any(str(error) in message for message in errors):
                errors.append(str(error))
    return {}, [], errors
