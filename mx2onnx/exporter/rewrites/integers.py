"""Lets token ids and lengths be integers, in models that were built to take them as floats."""

from __future__ import annotations

from collections.abc import Sequence

from mx2onnx.exporter.inputs.spec import Input
from mx2onnx.exporter.rewrites.editing import announce, call, replace_inputs, variable
from mx2onnx.exporter.source import Source
from symbols.core.dims import DType, Type
from symbols.core.errors import GraphError
from symbols.core.graph import Output
from symbols.core.infer import infer_dtypes


def cast_integer_inputs(source: Source, inputs: Sequence[Input]) -> Source:
    """Cast each input that was given an integer type which the graph does not accept.

    An input that a layer takes as its features, such as an image, is left alone: there the type is likely a mistake.

    Before, with int64 lengths, which cannot be added to float32 positions:
        mask = positions + lengths
    After:
        mask = positions + Cast(lengths, float32)
    """
    integers = {each.name: each.dtype for each in inputs if each.dtype is not None and each.dtype.kind in "iu"}
    accepted = {each.name: each.dtype for each in inputs if each.dtype is not None and each.name not in integers}
    if not integers or _variable_dtypes(source, accepted | integers) is not None:
        return source
    native = _variable_dtypes(source, accepted)
    if native is None:
        return source  # the types fail for another reason, which shape inference will report
    casts = {}
    for name, dtype in integers.items():
        if _variable_dtypes(source, native | accepted | {name: dtype}) is not None:
            accepted[name] = dtype
        elif not _is_features(source, name):
            casts[name] = call("Cast", f"{name}_{native[name]}", variable(source, name), dtype=native[name])
            source = announce(source, f"input {name!r} takes {dtype}, and is cast to {native[name]} inside the model")
    return replace_inputs(source, casts)


def _variable_dtypes(source: Source, given: dict[str, DType]) -> dict[str, DType] | None:
    """The type of every variable, or `None` if the graph does not accept the given ones."""
    dtypes = {name: array.dtype for name, array in source.weights.items()} | given
    try:
        types = infer_dtypes(source.graph, {name: Type(None, dtype) for name, dtype in dtypes.items()})
    except GraphError:
        return None
    return {node.name: types[Output(node)].dtype for node in source.graph.variables}


def _is_features(source: Source, name: str) -> bool:
    """Whether a layer computes on the input's values, as opposed to using them as indices or lengths."""
    derived = {node for node in source.graph.variables if node.name == name}
    for node in source.graph.steps:
        if node.weight_operands:
            named = zip(node.op.input_names(), node.operands)
            if any(x.node in derived and role not in node.op.any_dtype for role, x in named):
                return True
        elif all(x.node in derived for x in node.operands) and node.operands:
            derived.add(node)
    return False
