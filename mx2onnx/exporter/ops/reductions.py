"""Reductions over axes, and running sums."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from mx2onnx.exporter.ops.casting import to_bool
from mx2onnx.exporter.ops.unary import without_nan
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import BOOL, FLOAT32, FLOAT64, INT32, INT64, Type, product
from symbols.ops import reductions as ops
from symbols.ops.products import other_axes

_MOST_UNROLLED_FACTORS = 8  # enough for the product of a shape


def _reduce(g: Builder, op: ops.Reduction, op_type: str, x: Value) -> Value:
    """Reduce over the operator's axes. With no axes nothing is written, because ONNX would reduce over all of them."""
    axes = op.axes(x.ndim)
    return _at_least_1d(g, op, g.node(op_type, x, axes=sorted(axes), keepdims=int(op.keepdims))[0] if axes else x)


def _at_least_1d(g: Builder, op: ops.Reduction, x: Value) -> Value:
    return x if x.ndim or op.is_numpy else g.reshape(x, [1])


def _to_accumulator_type(g: Builder, op: ops.Reduction, data: Value) -> Value:
    """Cast the data to a type that can hold both its elements and the result."""
    (result,) = op.result_dtypes(data.type)
    if result.kind != "f" and data.dtype.kind == "f":
        return g.widened(data)
    return g.cast(data, np.promote_types(data.dtype, result))


def _integer_product(g: Builder, op: ops.Reduction, x: Value) -> Value:
    """Multiply one factor at a time: onnxruntime's ReduceProd rounds integers to float64 and does not wrap around."""
    axes = op.axes(x.ndim)
    others, count = other_axes(x.ndim, axes), product(x.shape[axis] for axis in axes)
    rest = [x.shape[axis] for axis in others]
    factors = g.reshape(g.transpose(x, [*axes, *others]), [count, *rest])
    if isinstance(count, int) and 0 < count <= _MOST_UNROLLED_FACTORS:
        result = functools.reduce(g.Mul, (g.Gather(factors, at) for at in range(count)))
    else:
        state = Type(rest, x.dtype)
        body = g.subgraph(
            [Type((), INT64), Type((), BOOL), state], lambda at, go_on, total: [go_on, total * g.Gather(factors, at)]
        )
        (result,) = g.node("Loop", count, True, g.full(rest, 1, x.dtype), body=body, outputs=[state])
    return g.reshape(result, op.reduced_shape(x.shape))


# For each function, ONNX's reduction and a function to apply to the elements first.
_FUNCTIONS: dict[str, tuple[str, Callable[[Builder, Value], Value] | None]] = {
    "sum": ("ReduceSum", None),
    "mean": ("ReduceMean", None),
    "prod": ("ReduceProd", None),
    "max": ("ReduceMax", None),
    "min": ("ReduceMin", None),
    "nansum": ("ReduceSum", lambda g, x: without_nan(g, x, 0)),
    "nanprod": ("ReduceProd", lambda g, x: without_nan(g, x, 1)),
    "square_sum": ("ReduceSum", lambda g, x: x * x),
}


@register(ops.Reduce, ops.Accumulate, ops.Extreme)
def reduce(g: Builder, op: ops.Reduction, data: Value) -> Value:
    (op_type, prepare), x = _FUNCTIONS[op.function], _to_accumulator_type(g, op, data)
    if op_type == "ReduceProd" and x.dtype.kind != "f":
        return _integer_product(g, op, x)
    return _reduce(g, op, op_type, prepare(g, x) if prepare else x)


@register(ops.Quantifier)
def quantifier(g: Builder, op: ops.Quantifier, data: Value) -> Value:
    # Both give the right answer for an empty axis, which ReduceMax would not.
    return _reduce(g, op, "ReduceMin" if op.function == "all" else "ReduceSum", g.cast(to_bool(g, data), INT32))


@register(ops.Search)
def search(g: Builder, op: ops.Search, data: Value) -> Value:
    op_type = "ArgMax" if op.function == "argmax" else "ArgMin"
    if op.axis is None:
        return g.reshape(g.node(op_type, g.reshape(data, [-1]), axis=0)[0], op.reduced_shape(data.shape))
    return _at_least_1d(g, op, g.node(op_type, data, axis=op.axis % data.ndim, keepdims=int(op.keepdims))[0])


@register(ops.Spread)
def spread(g: Builder, op: ops.Spread, data: Value) -> Value:
    x, kept = g.widened(_to_accumulator_type(g, op, data)), op.replace(keepdims=True)
    count = g.cast(product(x.shape[axis] for axis in op.axes(x.ndim)), x.dtype)

    def rounded(step: Value) -> Value:
        return g.cast(g.cast(step, data.dtype), x.dtype)

    if op.rounds_steps(data.dtype):
        deviations = rounded(x - rounded(rounded(_reduce(g, kept, "ReduceSum", x)) / count))
        squares = rounded(deviations * deviations)
    else:
        deviations = x - _reduce(g, kept, "ReduceMean", x)
        squares = deviations * deviations
    variance = (
        _reduce(g, op, "ReduceSum", squares) / (count - op.ddof) if op.ddof else _reduce(g, op, "ReduceMean", squares)
    )
    return g.Sqrt(variance) if op.function == "std" else variance


def _vector_norm(g: Builder, op: ops.Reduction, data: Value, order: float) -> Value:
    x = _to_accumulator_type(g, op, data) if data.dtype.kind == "f" else g.cast(data, FLOAT64)
    if order == 0:
        return _reduce(g, op, "ReduceSum", g.cast(to_bool(g, x), FLOAT32))
    if order in (1, 2):
        return _reduce(g, op, f"ReduceL{int(order)}", x if op.axes(x.ndim) else g.Abs(x))
    x = g.widened(x)
    total = _reduce(g, op, "ReduceSum", g.Pow(g.Abs(x), g.constant(order, x.dtype)))
    return g.Pow(total, g.constant(1 / order, x.dtype))


@register(ops.Norm)
def norm(g: Builder, op: ops.Norm, data: Value) -> Value:
    return _vector_norm(g, op, data, op.ord)


@register(ops.NumpyNorm)
def numpy_norm(g: Builder, op: ops.NumpyNorm, data: Value) -> Value:
    summed, order = op.summed_axis(op.axes(data.ndim)), op.order()
    if summed is None and math.isfinite(order):
        return _vector_norm(g, op, data, order)
    sums = g.Abs(data) if summed is None else g.ReduceL1(data, axes=[summed])
    return _reduce(g, op, "ReduceMax" if order > 0 else "ReduceMin", sums)


@register(ops.CumSum)
def cumsum(g: Builder, op: ops.CumSum, a: Value) -> Value:
    terms = g.cast(a, op.infer_dtype(a.type))
    return g.CumSum(g.reshape(terms, [-1]), 0) if op.axis is None else g.CumSum(terms, op.axis % a.ndim)
