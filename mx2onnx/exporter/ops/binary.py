"""Functions of two operands. ONNX always broadcasts, so one formula serves every form of a function."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from mx2onnx.exporter.ops.casting import to_bool
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT64
from symbols.ops import binary as ops


def _mod(g: Builder, a: Value, b: Value) -> Value:
    """Compute MXNet's remainder, which has the sign of `b` and is 0 where `b` is 0."""
    may_be_zero = b.const is None or not b.const.all()
    if a.dtype.kind != "f":
        return a % (g.Where(g.Equal(b, 0), 1, b) if may_be_zero else b)
    rest = g.Mod(a, b, fmod=1)  # for floats, ONNX has only the remainder with the sign of `a`
    rest = g.Where(rest * g.mx.sign(b) < 0, rest + b, rest)
    return g.Where(g.Equal(b, 0), 0, rest) if may_be_zero else rest


def _hypot(g: Builder, a: Value, b: Value) -> Value:
    a, b = g.cast(a, FLOAT64), g.cast(b, FLOAT64)  # the squares may overflow where the result does not
    return g.Sqrt(a * a + b * b)


def _arctan2(g: Builder, y: Value, x: Value) -> Value:
    """Compute the angle in the first quadrant, and then mirror it. As in C, the sign of a zero counts."""

    def is_negative(value: Value) -> Value:
        return (value < 0) | (1 / value < 0)

    y, x = g.widened(y), g.widened(x)
    # Dividing two zeros or two infinities would give NaN.
    slope = g.Where(g.Equal(g.Abs(y), g.Abs(x)), g.Min(g.Ceil(g.Abs(y)), 1), g.Abs(y) / g.Abs(x))
    angle = g.Where(is_negative(x), math.pi - g.Atan(slope), g.Atan(slope))
    return g.Where(is_negative(y), -angle, angle)


_FORMULAS: dict[str, Callable[[Builder, Value, Value], Value]] = {
    "add": lambda g, a, b: a + b,
    "sub": lambda g, a, b: a - b,
    "mul": lambda g, a, b: a * b,
    "div": lambda g, a, b: a / b,
    "mod": _mod,
    "power": lambda g, a, b: g.Pow(a, b),
    "maximum": lambda g, a, b: g.Max(a, b),
    "minimum": lambda g, a, b: g.Min(a, b),
    "hypot": _hypot,
    "arctan2": _arctan2,
    "copysign": lambda g, a, b: g.Where(((a < 0) & (b < 0)) | ((a >= 0) & (b >= 0)), a, -a),
    "equal": lambda g, a, b: g.Equal(a, b),
    "not_equal": lambda g, a, b: ~g.Equal(a, b),
    "greater": lambda g, a, b: a > b,
    "greater_equal": lambda g, a, b: a >= b,
    "lesser": lambda g, a, b: a < b,
    "lesser_equal": lambda g, a, b: a <= b,
    "logical_and": lambda g, a, b: to_bool(g, a) & to_bool(g, b),
    "logical_or": lambda g, a, b: to_bool(g, a) | to_bool(g, b),
    "logical_xor": lambda g, a, b: g.Xor(to_bool(g, a), to_bool(g, b)),
}


@register(ops.Broadcast)
def broadcast(g: Builder, op: ops.Broadcast, lhs: Value, rhs: Value) -> Value:
    dtype = op.working_dtype(lhs.dtype, rhs.dtype)
    return _FORMULAS[op.function](g, g.cast(lhs, dtype), g.cast(rhs, dtype))


@register(ops.Scalar)
def scalar(g: Builder, op: ops.Scalar, data: Value) -> Value:
    x = g.cast(data, op.working_dtype(data.dtype))
    number = g.constant(ops.as_element(op.scalar, x.dtype))
    return _FORMULAS[op.function](g, *op.ordered(x, number))


@register(ops.AddN)
def add_n(g: Builder, op: ops.AddN, *args: Value) -> Value:
    # ONNX's Sum does not accept integers, and runtimes fuse only Add into the preceding layer.
    return functools.reduce(g.Add, args)


@register(ops.Where)
def where(g: Builder, op: ops.Where, condition: Value, x: Value, y: Value) -> Value:
    mask, missing = to_bool(g, condition), list(range(condition.ndim, x.ndim))
    return g.Where(g.Unsqueeze(mask, axes=missing) if missing else mask, x, y)


@register(ops.NumpyWhere)
def numpy_where(g: Builder, op: ops.NumpyWhere, condition: Value, *arrays: Value) -> Value:
    return g.Where(to_bool(g, condition), *op.branches(*arrays))
