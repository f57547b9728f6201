"""Softmax, log-softmax and softmin."""

from __future__ import annotations

import math

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import INT64
from symbols.ops import softmax as ops


@register(ops.Softmax)
def softmax(g: Builder, op: ops.Softmax, data: Value, length: Value | None) -> Value:
    x, axis = g.cast(data, op.working_dtype(data.dtype)), op.axis % data.ndim
    if op.divisor != 1:
        x = -x if op.divisor == -1 else x / op.divisor
    if length is None:
        return _along(g, "LogSoftmax" if op.is_logarithm else "Softmax", x, axis)
    positions = g.along(g.arange(x.shape[axis]), axis, x.ndim)
    limits = g.cast(length, INT64)
    within = positions < (g.Unsqueeze(limits, axes=[axis]) if x.ndim > 1 else limits)
    # The second Where is for a length of 0, whose softmax is NaN.
    return g.Where(within, _along(g, "Softmax", g.Where(within, x, -math.inf), axis), 0)


def _along(g: Builder, op_type: str, x: Value, axis: int) -> Value:
    if g.opset >= 13:
        return g.node(op_type, x, axis=axis)[0]
    # Before opset 13, Softmax flattens all axes from `axis` on, so the axis is moved to the end.
    return g.moveaxis(g.node(op_type, g.moveaxis(x, axis, -1), axis=x.ndim - 1)[0], -1, axis)
