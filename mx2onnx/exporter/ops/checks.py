"""Operators that test a condition on whole tensors."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import INT64
from symbols.ops import checks as ops


@register(ops.AllClose)
def all_close(g: Builder, op: ops.AllClose, a: Value, b: Value) -> Value:
    a, b = g.widened(a), g.widened(b)
    # With an infinity, the subtraction gives NaN, so only equal infinities are close.
    is_close = g.Equal(a, b) | (g.Abs(a - b) - (g.Abs(b) * op.rtol + op.atol) <= 0)
    if op.equal_nan:
        is_close = is_close | (g.IsNaN(a) & g.IsNaN(b))
    return ~g.mx._np_any(~is_close)


@register(ops.ConstraintCheck)
def constraint_check(g: Builder, op: ops.ConstraintCheck, conditions: Value) -> Value:
    # A violation gives the index 1, which is out of range and stops the runtime.
    return g.Gather([True], g.cast(g.mx._np_any(~conditions), INT64))
