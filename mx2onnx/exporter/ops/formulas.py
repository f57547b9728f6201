"""The operators that come from traced Python code."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from mx2onnx.exporter.ops.slicing import slice_window
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT32, INT64
from symbols.ops import formulas as ops
from symbols.tracing.custom import PythonOperator

_ONNX_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "%": "Mod", "**": "Pow"}


def _combine(g: Builder, sign: str, a: Value | float, b: Value | float) -> Value | float:
    if not isinstance(a, Value) and not isinstance(b, Value):
        return ops.combine_numbers(sign, a, b)
    are_integers = all(x.dtype == INT64 if isinstance(x, Value) else isinstance(x, int) for x in (a, b))
    dtype = INT64 if are_integers and sign not in ("/", "**") else FLOAT32
    left, right = g.cast(a, dtype), g.cast(b, dtype)
    if sign == "//":  # Python rounds down, and Div rounds towards zero
        return g.Div(left - g.Mod(left, right), right)
    return getattr(g, _ONNX_OPERATORS[sign])(left, right)


def _numbers(g: Builder, op: ops.Sized, inputs: Sequence[Value]) -> list[Value | float]:
    shapes: list[list[int | Value]] = [g.sizes(each) for each in inputs]
    return op.evaluate(shapes, functools.partial(_combine, g))


def _sizes(g: Builder, op: ops.Sized, inputs: Sequence[Value]) -> list[Value | int]:
    return [each if isinstance(each, Value) else int(each) for each in _numbers(g, op, inputs)]


@register(ops.SizedNumber)
def sized_number(g: Builder, op: ops.SizedNumber, *data: Value) -> Value:
    return g.cast(_numbers(g, op, data)[0], op.dtype)


@register(ops.SizedReshape)
def sized_reshape(g: Builder, op: ops.SizedReshape, *data: Value) -> Value:
    return g.Reshape(data[0], _sizes(g, op, data))


@register(ops.SizedBroadcast)
def sized_broadcast(g: Builder, op: ops.SizedBroadcast, *data: Value) -> Value:
    return g.expand(data[0], _sizes(g, op, data))


@register(ops.SizedSlice)
def sized_slice(g: Builder, op: ops.SizedSlice, *data: Value) -> Value:
    start, end = _sizes(g, op, data)
    return slice_window(g, data[0], {op.axis % data[0].ndim: slice(start, end, op.step)})


@register(PythonOperator)
def python_operator(g: Builder, op: PythonOperator, *data: Value) -> list[Value]:
    """A `CustomOp` is translated by tracing its `forward`."""
    recorded = op.trace([each.type for each in data])
    constants = {name: g.constant(array) for name, array in recorded.constants.items()}
    return g.translate(recorded.graph, constants | dict(zip(op.input_names(), data)))
