"""The two steps from which all quantised operators are composed."""

from __future__ import annotations

from typing import Any

import numpy as np

from mx2onnx.builder import Builder
from mx2onnx.graph import Value
from mx2onnx.registry import register
from symbols.dims import FLOAT32, INT32
from symbols.ops import quantization as ops

_LARGEST_INT32_IN_FLOAT32 = 2**31 - 128


def _native(g: Builder, op_type: str, data: Value, scale: Value, dtype: np.dtype[Any]) -> Value | None:
    """ONNX's own node, unless the opset lacks it or its form with a scale for each channel."""
    is_shared = scale.shape == (1,)
    if not g.has(op_type) or not (is_shared or g.opset >= 13):
        return None
    step = g.reshape(1 / scale, []) if is_shared else 1 / scale
    return g.node(op_type, data, step, g.full(step.shape, 0, dtype), axis=None if is_shared else 0)[0]


def _along_first_axis(g: Builder, vector: Value, data: Value) -> Value:
    return g.reshape(vector, [-1] + [1] * (data.ndim - 1))


@register(ops.ToIntegers)
def to_integers(g: Builder, op: ops.ToIntegers, data: Value, scale: Value) -> Value:
    if op.dtype != INT32 and (out := _native(g, "QuantizeLinear", data, scale, op.dtype)) is not None:
        return out
    limits = np.iinfo(op.dtype)
    rounded = g.Round(data * _along_first_axis(g, scale, data))
    return g.Clip(rounded, limits.min, min(limits.max, _LARGEST_INT32_IN_FLOAT32))


@register(ops.ToReals)
def to_reals(g: Builder, op: ops.ToReals, data: Value, scale: Value) -> Value:
    out = _native(g, "DequantizeLinear", data, scale, data.dtype)
    return g.cast(data, FLOAT32) * _along_first_axis(g, 1 / scale, data) if out is None else out
