"""Linear quantization, as plain arithmetic."""

from __future__ import annotations

import numpy as np

from mx2onnx.importer.context import Context
from mx2onnx.importer.registry import imports
from mx2onnx.importer.tensor import Tensor
from symbols.core.attrs import Ints
from symbols.core.dims import FLOAT32, FLOAT64, INT32, DType
from symbols.ops.quantization import UINT8


def _spread(g: Context, setting: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    """A scale or a zero point of the whole tensor, of each slice or of each block, shaped for broadcasting."""
    if block_size:
        return g.Gather(setting, g.Range(0, g.size(x, axis), 1) // block_size, axis)
    return g.Reshape(setting, []) if setting.type.size == 1 else g.along(setting, axis, x.ndim)


def _saturated(g: Context, x: Tensor, zero_point: Tensor) -> Tensor:
    limits = np.iinfo(zero_point.dtype)
    wide = g.cast(g.Round(x), np.promote_types(FLOAT32, zero_point.dtype))
    return zero_point.like(g.Clip(wide + zero_point, wide.like(limits.min), wide.like(limits.max)))


@imports("QuantizeLinear")
def quantize_linear(
    g: Context,
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
    precision: DType | None = None,
    saturate: bool = True,
) -> Tensor:
    zero = g.constant(0, output_dtype or UINT8) if zero_point is None else _spread(g, zero_point, x, axis, block_size)
    dtype = precision or (scale.dtype if scale.dtype.kind == "f" else FLOAT64)
    return _saturated(g, g.cast(x, dtype) / _spread(g, scale, x, axis, block_size), zero)


@imports("DequantizeLinear")
def dequantize_linear(
    g: Context,
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
) -> Tensor:
    steps = g.cast(x, FLOAT32)
    steps = steps if zero_point is None else steps - _spread(g, zero_point, x, axis, block_size)
    return steps * _spread(g, scale, x, axis, block_size)


def _centred(g: Context, x: Tensor, zero_point: Tensor | None, axis: int) -> Tensor:
    """Subtract the zero point in float64, in which sums of products are exact and, unlike for integers, fast."""
    wide = g.cast(x, FLOAT64)
    return wide if zero_point is None else wide - _per_line(g, zero_point, x, axis)


def _per_line(g: Context, setting: Tensor, x: Tensor, axis: int) -> Tensor:
    """Like `_spread`, for matrices. The scale or zero point of a stack of matrices already broadcasts."""
    return setting if setting.ndim > 1 else _spread(g, setting, x, axis, 0)


@imports("MatMulInteger")
def matmul_integer(
    g: Context, a: Tensor, b: Tensor, a_zero_point: Tensor | None = None, b_zero_point: Tensor | None = None
) -> Tensor:
    return g.cast(g.MatMul(_centred(g, a, a_zero_point, -2), _centred(g, b, b_zero_point, -1)), INT32)


@imports("ConvInteger")
def conv_integer(
    g: Context,
    x: Tensor,
    w: Tensor,
    x_zero_point: Tensor | None = None,
    w_zero_point: Tensor | None = None,
    **window: Ints | int | str,
) -> Tensor:
    return g.cast(g.Conv(_centred(g, x, x_zero_point, 1), _centred(g, w, w_zero_point, 0), **window), INT32)


@imports("QLinearMatMul")
def qlinear_matmul(
    g: Context,
    a: Tensor,
    a_scale: Tensor,
    a_zero_point: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
) -> Tensor:
    total = g.cast(matmul_integer(g, a, b, a_zero_point, b_zero_point), FLOAT32)
    gain = total.like(_per_line(g, a_scale, a, -2)) * _per_line(g, b_scale, b, -1) / _per_line(g, y_scale, total, -2)
    return _saturated(g, total * gain, _per_line(g, y_zero_point, total, -2))


@imports("QLinearConv")
def qlinear_conv(
    g: Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
    bias: Tensor | None = None,
    **window: Ints | int | str,
) -> Tensor:
    total = conv_integer(g, x, w, x_zero_point, w_zero_point, **window)
    total = total if bias is None else total + g.along(bias, 1, x.ndim)
    gain = x_scale * _spread(g, w_scale, total, 1, 0) / y_scale
    return _saturated(g, g.cast(total, FLOAT32) * gain, y_zero_point)
