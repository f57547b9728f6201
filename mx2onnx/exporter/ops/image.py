"""Gluon's image transforms."""

from __future__ import annotations

import numpy as np

from mx2onnx.exporter.ops.sampling import resample, resize
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT32, FLOAT64, INT32, INT64, product
from symbols.core.errors import UnsupportedError
from symbols.ops import image as ops


@register(ops.ToTensor)
def to_tensor(g: Builder, op: ops.ToTensor, data: Value) -> Value:
    return g.cast(g.moveaxis(data, -1, -3), FLOAT32) / 255


@register(ops.Normalize)
def normalize(g: Builder, op: ops.Normalize, data: Value) -> Value:
    mean, std = op.statistics()
    return (g.widened(data) - mean) / std


@register(ops.Crop)
def crop(g: Builder, op: ops.Crop, data: Value) -> Value:
    return g.Slice(data, [op.y, op.x], [op.y + op.height, op.x + op.width], [-3, -2])


@register(ops.Resize)
def image_resize(g: Builder, op: ops.Resize, data: Value) -> Value:
    sizes = g.sizes(data)[-3:-1]
    target: list[int | Value] = [op.size[-1], op.size[0]]
    if op.is_proportional:
        target = [g.cast(side, INT64) * op.size[0] / g.Min(*sizes) for side in sizes]
    if op.interp == ops.NEAREST:  # Resize works in float32, and would break ties in another way
        rows, columns = (g.cast(g.arange(new, FLOAT64) * _step(g, old, new), INT64) for old, new in zip(sizes, target))
        return g.Gather(g.Gather(data, rows, axis=-3), columns, axis=-2)
    if op.interp == ops.LINEAR and data.dtype == np.uint8:
        left, right = _fixed_point_terms(g, g.cast(data, INT32), -2, sizes[1], target[1])
        upper, lower = _fixed_point_terms(g, (left + right) // 16, -3, sizes[0], target[0])
        return (upper // 65536 + lower // 65536 + 2) // 4
    x = g.widened(data)
    out = _interpolated(g, op, x, *target) if op.interp in (ops.LINEAR, ops.CUBIC) else _filtered(g, op, x)
    if data.dtype.kind == "f":
        return out
    return g.Clip(g.Round(out), np.iinfo(data.dtype).min, np.iinfo(data.dtype).max)


def _step(g: Builder, old: int | Value, new: int | Value) -> Value:
    """Return old / new, rounded as in OpenCV. Reciprocal is used because onnxruntime rewrites a product with 1 / x."""
    return g.Reciprocal(g.cast(new, FLOAT64) / g.cast(old, FLOAT64))


def _fixed_point_terms(g: Builder, x: Value, axis: int, old: int | Value, new: int | Value) -> tuple[Value, Value]:
    """Return the two weighted neighbours of each new pixel along an axis, in OpenCV's fixed-point arithmetic."""
    centres = g.cast((g.arange(new, FLOAT64) + 0.5) * _step(g, old, new) - 0.5, FLOAT32)
    low = g.cast(g.Floor(centres), INT64)
    share = g.Unsqueeze(g.Round((centres - g.Floor(centres)) * ops.WEIGHT_ONE), axes=list(range(1, -axis)))
    first, second = (g.Gather(x, g.Clip(each, 0, old - 1), axis=axis) for each in (low, low + 1))
    return first * (ops.WEIGHT_ONE - g.cast(share, INT32)), second * g.cast(share, INT32)


def _interpolated(g: Builder, op: ops.Resize, x: Value, height: int | Value, width: int | Value) -> Value:
    """Resize one axis at a time, as axis 2 of 4: onnxruntime's cubic mode cannot shrink channels-last images."""
    *batch, rows, _, channels = x.shape
    mode, images = "linear" if op.interp == ops.LINEAR else "cubic", product(batch)
    wide = resize(g, g.reshape(x, [images, *x.shape[-3:]]), [width, channels], mode=mode)
    lines = g.reshape(wide, [images, 1, rows, -1])
    return g.reshape(resize(g, lines, [height, lines.shape[3]], mode=mode), [*batch, height, width, channels])


def _filtered(g: Builder, op: ops.Resize, x: Value) -> Value:
    sizes = tuple(size for size in x.shape[-3:-1] if isinstance(size, int))
    if len(sizes) < 2:
        raise UnsupportedError(
            f"interp={op.interp} has no equivalent in ONNX, so it cannot be exported with a dynamic image size; "
            "give the input a fixed height and width"
        )
    down, across = op.taps(sizes)
    return resample(g, resample(g, x, -3, *down), -2, *across)
