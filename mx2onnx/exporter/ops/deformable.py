"""Deformable convolution."""

from __future__ import annotations

import math

from mx2onnx.exporter.ops.sampling import pixel_grid, sample
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.ops import deformable as ops


def _taps(g: Builder, op: ops.Deformable, offset: Value) -> tuple[Value, Value]:
    """Return the position that each tap of the kernel reads, without and with its offset.

    The axes are (image and group, tap, y or x, output row, output column).
    """
    strides = g.constant([[[each]] for each in op.stride], offset.dtype)
    rigid = g.Gather(pixel_grid(g, offset, offset.dtype, 0), [1, 0]) * strides + op.tap_origins()
    batch, _, *sizes = offset.shape
    return rigid, rigid + g.reshape(offset, [batch * op.num_deformable_group, math.prod(op.kernel), 2, *sizes])


def _native(
    g: Builder, op: ops.Deformable, data: Value, offset: Value, mask: Value, weight: Value, bias: Value | None
) -> Value:
    inputs = (None if each is None else g.widened(each) for each in (data, weight, offset, bias, mask))
    window = {"kernel_shape": op.kernel, "strides": op.stride, "dilations": op.dilate, "pads": op.pad * 2}
    return g.DeformConv(*inputs, group=op.num_group, offset_group=op.num_deformable_group, **window)


def _composed(
    g: Builder, op: ops.Deformable, data: Value, moved: Value, mask: Value, weight: Value, bias: Value | None
) -> Value:
    """Sample every tap into a channel of its own, which leaves a 1x1 convolution."""
    (batch, channels, *image), (planes, taps, _, height, width) = data.shape, moved.shape
    y, x = (g.reshape(g.Gather(moved, at, axis=2), [planes, taps, height * width]) for at in (0, 1))
    columns = sample(g, g.reshape(g.widened(data), [planes, -1, *image]), y, x)
    columns = g.cast(columns, data.dtype) * g.reshape(g.cast(mask, data.dtype), [planes, 1, taps, height * width])
    columns = g.reshape(columns, [batch, channels * taps, height, width])
    return g.Conv(columns, g.reshape(weight, [op.num_filter, -1, 1, 1]), bias, group=op.num_group)


@register(ops.ModulatedDeformableConvolution)
def modulated_deformable_convolution(
    g: Builder, op: ops.Deformable, data: Value, offset: Value, mask: Value, weight: Value, bias: Value | None
) -> Value:
    if g.has("DeformConv"):
        return _native(g, op, data, offset, mask, weight, bias)
    return _composed(g, op, data, _taps(g, op, g.widened(offset))[1], mask, weight, bias)


@register(ops.DeformableConvolution)
def deformable_convolution(
    g: Builder, op: ops.Deformable, data: Value, offset: Value, weight: Value, bias: Value | None
) -> Value:
    """ONNX interpolates towards zero at the image border and this operator does not, so taps are clamped and masked."""
    rigid, moved = _taps(g, op, g.widened(offset))
    limits = g.Unsqueeze(g.cast(data.shape[2:], moved.dtype), axes=[1, 2])
    inside = (moved >= 0) & (moved < limits)
    mask = g.cast(g.Gather(inside, 0, axis=2) & g.Gather(inside, 1, axis=2), moved.dtype)
    moved = g.shaped(g.Min(moved, limits - 1), moved.shape)
    if not g.has("DeformConv"):
        return _composed(g, op, data, moved, mask, weight, bias)
    mask = g.reshape(mask, [offset.shape[0], -1, *offset.shape[2:]])
    return _native(g, op, data, g.reshape(moved - rigid, offset.shape), mask, weight, bias)
