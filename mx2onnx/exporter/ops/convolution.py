"""Convolution, transposed convolution, im2col and upsampling."""

from __future__ import annotations

import functools

import numpy as np

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from mx2onnx.ir.writer import Keyword
from symbols.core.dims import FLOAT32
from symbols.ops import convolution as ops


def _filter(
    g: Builder,
    op_type: str,
    op: ops.Convolution,
    data: Value,
    weight: Value,
    bias: Value | None,
    **settings: Keyword,
) -> Value:
    """Write a Conv or ConvTranspose, with transpositions around it if the layout is channels-last."""
    axis = ops.channel_axis(op.layout)
    # OpenCV 5.1 computes a large 1x1x1 convolution wrongly if the default strides are spelt out.
    strides = None if op.stride == (1, 1, 1) else op.stride
    settings.update(kernel_shape=op.kernel, strides=strides, dilations=op.dilate, group=op.num_group)
    (out,) = g.node(op_type, g.moveaxis(data, axis, 1), g.moveaxis(weight, axis, 1), bias, outputs=1, **settings)
    return g.moveaxis(out, 1, axis)


@register(ops.Convolution)
def convolution(g: Builder, op: ops.Convolution, data: Value, weight: Value, bias: Value | None) -> Value:
    return _filter(g, "Conv", op, data, weight, bias, pads=op.pad * 2)


@register(ops.Deconvolution)
def deconvolution(g: Builder, op: ops.Deconvolution, data: Value, weight: Value, bias: Value | None) -> Value:
    if not op.has_target:
        adj = op.adj if any(op.adj) else None
        return _filter(g, "ConvTranspose", op, data, weight, bias, pads=op.pad * 2, output_padding=adj)
    axes = list(ops.spatial_axes(op.layout, data.ndim))
    starts, ends = op.crops([g.size(data, axis) for axis in axes])
    if all(isinstance(each, int) for each in starts):
        return _filter(g, "ConvTranspose", op, data, weight, bias, pads=starts + ends)
    # The `output_shape` attribute is avoided: ONNX infers a wrong rank for it when the result is smaller than the data.
    whole = _filter(g, "ConvTranspose", op, data, weight, bias)
    return g.Slice(whole, starts, [start + size for start, size in zip(starts, op.target_shape)], axes)


@register(ops.ImageToColumns)
def image_to_columns(g: Builder, op: ops.ImageToColumns, data: Value) -> Value:
    rank = len(op.kernel)
    x = g.Pad(data, [0, 0, *op.pad] * 2) if any(op.pad) else data
    for at in reversed(range(rank)):  # each axis becomes two: the position within a window, and the window
        starts = g.Range(0, g.size(data, at + 2) + (2 * op.pad[at] - op.extents[at] + 1), op.stride[at])
        x = g.Gather(x, starts + np.arange(op.kernel[at])[:, None] * op.dilate[at], axis=at + 2)
    x = g.transpose(x, [0, 1, *range(2, x.ndim, 2), *range(3, x.ndim, 2)])
    return g.reshape(x, [*op.infer(data.type)[:2], -1])


@register(ops.UpSampling)
def up_sampling(g: Builder, op: ops.UpSampling, *data: Value) -> Value:
    if op.sample_type == "bilinear":
        return g.mx(op.deconvolution(), *data)
    factors = [op.scale, *(g.size(data[0], 2) * op.scale // g.size(x, 2) for x in data[1:])]
    parts = [_repeat_pixels(g, x, factor) for x, factor in zip(data, factors)]
    if op.multi_input_mode == "concat" and len(parts) > 1:
        return g.Concat(*parts, axis=1)
    return functools.reduce(g.Add, parts)


def _repeat_pixels(g: Builder, x: Value, factor: int | Value) -> Value:
    if factor == 1:
        return x
    region = np.empty(0, FLOAT32) if g.opset < 13 else None  # unused, but required before opset 13
    scales = g.cast([1, 1, factor, factor], FLOAT32)
    return g.Resize(
        x, region, scales, mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    )
