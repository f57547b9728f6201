"""Replacing the elements that a mask chooses."""

from __future__ import annotations

from mx2onnx.exporter.ops.casting import to_bool
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import INT64
from symbols.ops import assignment as ops


def _assign(g: Builder, data: Value, mask: Value, start_axis: int, values: Value) -> Value:
    trailing_axes = list(range(mask.ndim, data.ndim - start_axis))
    condition = g.Unsqueeze(to_bool(g, mask), axes=trailing_axes) if trailing_axes else to_bool(g, mask)
    return g.Where(condition, values, data)


@register(ops.MaskAssignScalar)
def mask_assign_scalar(g: Builder, op: ops.MaskAssignScalar, data: Value, mask: Value) -> Value:
    return _assign(g, data, mask, op.start_axis, g.constant(op.value, data.dtype))


@register(ops.MaskAssignTensor)
def mask_assign_tensor(g: Builder, op: ops.MaskAssignTensor, data: Value, mask: Value, value: Value) -> Value:
    if missing := op.missing_axes(data.ndim, mask.ndim, value.ndim):
        value = g.Unsqueeze(value, axes=list(missing))
    # The n-th masked position takes the n-th value, or the only one. Positions before the first take a padding value,
    # which also gives Gather something to read when the mask is all zero and there are no values.
    numbers = g.CumSum(g.cast(g.reshape(to_bool(g, mask), [-1]), INT64), 0)
    numbers = g.Min(g.reshape(numbers, mask.shape), g.size(value, op.start_axis))
    padded = g.Pad(value, [int(axis == op.start_axis) for axis in range(2 * value.ndim)])
    return _assign(g, data, mask, op.start_axis, g.Gather(padded, numbers, axis=op.start_axis))
