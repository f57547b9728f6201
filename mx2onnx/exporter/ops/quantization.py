"""The two steps from which all quantised operators are composed."""

from __future__ import annotations

import numpy as np

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT32, INT32
from symbols.ops import quantization as ops

_LARGEST_INT32_IN_FLOAT32 = 2**31 - 128


@register(ops.ToIntegers)
def to_integers(g: Builder, op: ops.ToIntegers, data: Value, scale: Value) -> Value:
    if g.has("QuantizeLinear") and op.dtype != INT32 and scale.shape == (1,):
        return g.QuantizeLinear(data, g.reshape(1 / scale, []), g.constant(0, op.dtype))
    limits = np.iinfo(op.dtype)
    rounded = g.Round(data * g.along(scale, 0, data.ndim))
    return g.Clip(rounded, limits.min, min(limits.max, _LARGEST_INT32_IN_FLOAT32))


@register(ops.ToReals)
def to_reals(g: Builder, op: ops.ToReals, data: Value, scale: Value) -> Value:
    step = 1 / scale
    if not g.has("DequantizeLinear"):
        return g.cast(data, FLOAT32) * g.along(step, 0, data.ndim)
    if op.leaves_integers or (scale.shape != (1,) and g.opset < 13):
        # Scale with a Mul, because onnxruntime quantises the float weights of a layer that reads a DequantizeLinear.
        return g.DequantizeLinear(data, g.constant(1, FLOAT32)) * g.along(step, 0, data.ndim)
    if scale.shape == (1,):
        # Given a zero point, onnxruntime converts int8 data to uint8, and from opset 21 rejects its own result.
        is_signed_data = data.dtype == ops.INT8 and data.const is None
        zero = None if is_signed_data and g.opset >= 21 else g.constant(0, data.dtype)
        return g.DequantizeLinear(data, g.reshape(step, []), zero)
    return g.DequantizeLinear(data, step, g.full(step.shape, 0, data.dtype), axis=0)
