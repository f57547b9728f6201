"""Reversing, rolling and sorting."""

from __future__ import annotations

from mx2onnx.exporter.ops.slicing import END, slice_window
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT32, INT64
from symbols.ops import ordering as ops


@register(ops.Reverse)
def reverse(g: Builder, op: ops.Reverse, data: Value) -> Value:
    return slice_window(g, data, dict.fromkeys(op.axes(data.ndim), slice(None, None, -1)))


def _roll(g: Builder, data: Value, axis: int, shift: int) -> Value:
    size = g.size(data, axis)
    seam = -shift % size if shift and size != 0 else 0
    if seam == 0:
        return data
    return g.mx.Concat(
        slice_window(g, data, {axis: slice(seam, None)}), slice_window(g, data, {axis: slice(seam)}), dim=axis
    )


@register(ops.Roll)
def roll(g: Builder, op: ops.Roll, data: Value) -> Value:
    if op.axis is None:
        return g.reshape(_roll(g, g.reshape(data, [-1]), 0, op.shift[0]), data.shape)
    for axis, shift in op.shifts(data.ndim).items():
        data = g.shaped(_roll(g, data, axis, shift), data.shape)
    return data


def top_k(g: Builder, x: Value, count: int | Value, axis: int, largest: bool = True) -> list[Value]:
    """Return the `count` largest or smallest values along an axis, and their indices. The axis may be empty."""
    if isinstance(count, int) and count > 0:
        return g.node("TopK", x, [count], axis=axis, largest=int(largest), outputs=2)
    # ONNX requires a positive K, so an empty axis is given one element, which is cut off again afterwards.
    k = g.Max(count, 1)
    padded = g.Pad(x, [0] * x.ndim + [k - count if each == axis else 0 for each in range(x.ndim)])
    results = g.node("TopK", padded, [k], axis=axis, largest=int(largest), outputs=2)
    return [g.Slice(each, [0], [count], [axis]) for each in results]


def partition_order(g: Builder, mask: Value) -> Value:
    """Return the indices along the last axis that list the true elements and then the false ones, each in order."""
    axis = mask.ndim - 1  # OpenCV's CumSum rejects a negative axis
    positions = g.expand(g.arange(g.size(mask, -1)), g.sizes(mask))
    count = g.cast(g.CumSum(g.cast(mask, FLOAT32), axis), INT64)  # of true elements, up to and including each one
    total = g.Slice(count, [-1], [END], [-1])
    destinations = g.Where(mask, count - 1, total + positions - count)
    return g.ScatterElements(positions, destinations, positions, axis=axis)


@register(ops.TopK)
def topk(g: Builder, op: ops.TopK, data: Value) -> list[Value]:
    x = g.reshape(data, [-1]) if op.axis is None else data
    axis = (op.axis or 0) % x.ndim
    count = op.k if op.k > 0 else g.size(x, axis)
    values, indices = top_k(g, x, count, axis, largest=not op.is_ascend)
    if op.ret_typ != "mask":
        return op.returned(values, indices)
    mask = g.ScatterElements(g.mx.zeros_like(x), indices, g.mx.ones_like(values), axis=axis)
    return [g.reshape(mask, data.shape)]
