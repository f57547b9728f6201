"""Pooling.

ONNX's `ceil_mode` drops a last window that starts in the padding, whereas MXNet keeps it. So `ceil_mode` is not used:
the end of the axis gets extra padding instead, which is right at every size.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Argument, Value
from mx2onnx.ir.registry import register
from symbols.core.dims import INT64
from symbols.ops import pooling as ops
from symbols.ops.convolution import channel_axis


@register(ops.Pooling)
def pooling(g: Builder, op: ops.Pooling, data: Value) -> Value:
    axis = channel_axis(op.layout)
    pool = {"max": _maximum, "avg": _mean, "sum": _total, "lp": _norm}[op.pool_type]
    return g.moveaxis(pool(g, op, g.moveaxis(data, axis, 1)), 1, axis)


def _pads(op: ops.Pooling, x: Value) -> list[int]:
    """Return ONNX's `pads`, including the amount by which the last window overhangs, or can on a dynamic axis."""
    sizes = x.shape[2:]
    rows = zip(sizes, op.output_sizes(sizes), op.kernel, op.stride, op.pad, op.overhangs)
    return [*op.pad] + [
        max((count - 1) * stride + extent - size - pad, pad) if isinstance(size, int) else pad + overhang
        for size, count, extent, stride, pad, overhang in rows
    ]


def _windows_hold_data(op: ops.Pooling, pads: Sequence[int]) -> bool:
    """Return whether every window contains some data. Runtimes reject a `pads` attribute otherwise."""
    return all(pad < extent for pad, extent in zip(pads, op.kernel * 2))


def _padded(g: Builder, x: Value, pads: Sequence[int], fill: Argument | None = None) -> Value:
    return g.Pad(x, [0, 0, *pads[: x.ndim - 2], 0, 0, *pads[x.ndim - 2 :]], fill) if any(pads) else x


def _pool(
    g: Builder, op_type: str, op: ops.Pooling, x: Value, pads: Sequence[int], count_include_pad: int | None = None
) -> Value:
    """Write a MaxPool or an AveragePool, with a separate Pad if the padding cannot be an attribute."""
    if not _windows_hold_data(op, pads):
        x, pads = _padded(g, x, pads, np.finfo(x.dtype).min if op_type == "MaxPool" else None), [0] * len(pads)
    return g.node(
        op_type, x, kernel_shape=op.kernel, strides=op.stride, pads=list(pads), count_include_pad=count_include_pad
    )[0]


def _maximum(g: Builder, op: ops.Pooling, x: Value) -> Value:
    if op.global_pool:
        return g.GlobalMaxPool(x)
    return _pool(g, "MaxPool", op, x, _pads(op, x))


def _whole_mean(g: Builder, op: ops.Pooling, x: Value, pads: Sequence[int]) -> Value:
    """Average over the whole window, with zeros outside the data."""
    return _pool(g, "AveragePool", op, x, pads, count_include_pad=1)


def _mean(g: Builder, op: ops.Pooling, x: Value) -> Value:
    if op.global_pool:
        return g.GlobalAveragePool(x)
    pads, counted = _pads(op, x), list(op.counted_pad * 2)
    if pads == counted:
        return _whole_mean(g, op, x, pads)
    uncounted = [whole - part for whole, part in zip(pads, counted)]
    if _windows_hold_data(op, uncounted):
        return _pool(g, "AveragePool", op, _padded(g, x, counted), uncounted, count_include_pad=0)
    ones = _padded(g, g.full([1, 1, *x.shape[2:]], 1, x.dtype), counted, 1)
    return _whole_mean(g, op, x, pads) / g.Max(_whole_mean(g, op, ones, uncounted), 1 / math.prod(op.kernel))


def _total(g: Builder, op: ops.Pooling, x: Value) -> Value:
    if op.global_pool:
        return g.ReduceSum(x, axes=list(range(2, x.ndim)))
    return _whole_mean(g, op, x, _pads(op, x)) * math.prod(op.kernel)


def _norm(g: Builder, op: ops.Pooling, x: Value) -> Value:
    """ONNX's LpPool cannot be used, because it takes absolute values and MXNet does not."""
    if op.power == 1:
        return _total(g, op, x)
    x = g.widened(x)
    if op.power == 2:
        return g.Sqrt(_total(g, op, x * x))
    cubes = _total(g, op, x * x * x)
    return g.Sign(cubes) * g.Pow(g.Abs(cubes), g.constant(1 / 3, x.dtype))


@register(ops.AdaptiveAveragePooling)
def adaptive_average_pooling(g: Builder, op: ops.AdaptiveAveragePooling, data: Value) -> Value:
    if op.output_size == (1, 1):
        return g.GlobalAveragePool(data)
    pairs = list(zip(data.shape[2:], op.output_size))
    if all(isinstance(size, int) and size % count == 0 for size, count in pairs):
        window = [size // count for size, count in pairs]
        return g.AveragePool(data, kernel_shape=window, strides=window)

    def averaging_matrix(axis: int) -> Value:
        size = g.size(data, axis)
        starts, stops = (g.cast(each, INT64) for each in op.bounds(size, op.output_size[axis - 2]))
        index = g.Unsqueeze(g.arange(size), axes=[1])
        return g.cast((index >= starts) & (index < stops), data.dtype) / g.cast(stops - starts, data.dtype)

    return g.MatMul(g.Transpose(averaging_matrix(2), perm=[1, 0]), g.MatMul(data, averaging_matrix(3)))
