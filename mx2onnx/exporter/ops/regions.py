"""Pooling over regions of interest. Tensors that describe bins have the axes (region, class, row, column, x or y)."""

from __future__ import annotations

import math

import numpy as np

from mx2onnx.exporter.ops.boxes import columns, halves
from mx2onnx.exporter.ops.sampling import interpolate
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT64, INT64, Dim
from symbols.ops import regions as ops

_OUTSIDE = -1000  # a position so far outside the feature map, in pixels, that sampling there gives zero


def _split(g: Builder, op: ops.RegionPooling, data: Value, rois: Value) -> tuple[Value, Value]:
    """Return each region's image index and corners. A region with an invalid index is moved outside image 0."""
    rois = g.widened(rois)
    image = g.cast(columns(g, rois, 0, 1), INT64)
    is_there = (image >= 0) & (image < data.shape[0])
    corners = g.Where(is_there, columns(g, rois, 1), _OUTSIDE / op.scale)
    return g.Where(is_there, image, 0), corners


def _planes(g: Builder, op: ops.RegionPooling, data: Value, image: Value, classes: Dim = 1) -> tuple[Value, Value]:
    """Rearrange the data into a channels-last plane for each image, class and cell. Also returns each bin's plane."""
    images, channels, height, width = data.shape
    cells, outputs = math.prod(op.cells), op.output_channels(channels)
    if isinstance(op, ops.PositionSensitive) and channels != op.output_dim * cells:
        data = g.Slice(data, [0], [op.output_dim * cells], [1])
    planes = g.moveaxis(g.reshape(g.widened(data), [images * classes, -1, cells, height, width]), 1, 4)
    planes = g.reshape(planes, [images * classes * cells, height, width, -1])
    group = g.Unsqueeze(image * classes + g.arange(classes), axes=[2, 3])
    return g.shaped(planes, [*planes.shape[:3], outputs // classes]), group * cells + op.cell_of_bins()


def _channels_first(g: Builder, op: ops.RegionPooling, bins: Value) -> Value:
    regions, classes, *_, depth = bins.shape
    return g.reshape(g.moveaxis(bins, 4, 2), [regions, classes * depth, *op.bins])


def _xy(g: Builder, pairs: Value, axis: int = -1) -> list[Value]:
    return [g.Gather(pairs, at, axis=axis) for at in (0, 1)]


def _limits(g: Builder, planes: Value, dtype: np.dtype) -> Value:
    return g.cast([planes.shape[2], planes.shape[1]], dtype)


def _sum_at(g: Builder, planes: Value, plane: Value, y: Value, x: Value) -> Value:
    """Sum the bilinear samples of each bin. The last two axes of `y` and `x` are the rows and columns of samples."""

    def sum_row(weights: Value, pixels: Value) -> Value:
        # A product sums each row at once, so that few tensors of all the samples are in memory.
        return g.MatMul(g.Unsqueeze(weights, axes=[5]), pixels)

    return g.ReduceSum(interpolate(g, planes, g.Unsqueeze(plane, axes=[4, 5]), y, x, sum_row), axes=[4, 5], keepdims=0)


def _sum_samples(
    g: Builder, planes: Value, plane: Value, points: Value, margin: float, wanted: Value | None = None
) -> tuple[Value, Value]:
    """Sum a lattice of samples in each bin, and count them. The last axes of `points` are (sample, x or y).

    A sample within `margin` of the border is moved onto it. A sample further outside is skipped.
    """
    last = _limits(g, planes, points.dtype) - 1
    inside = (points >= -margin) & (points <= last + margin)
    inside = inside if wanted is None else inside & wanted
    x, y = _xy(g, g.Where(inside, g.Min(g.Relu(points), last), _OUTSIDE))
    counts = g.ReduceSum(g.cast(inside, points.dtype), axes=[4], keepdims=0)
    return _sum_at(g, planes, plane, g.Unsqueeze(y, axes=[5]), g.Unsqueeze(x, axes=[4])), g.ReduceProd(counts, axes=[4])


@register(ops.ROIPooling, needs=["MaxRoiPool"])
def roi_pooling(g: Builder, op: ops.ROIPooling, data: Value, rois: Value) -> Value:
    image, corners = _split(g, op, data, rois)
    rois = g.Concat(g.cast(image, corners.dtype), corners, axis=1)
    return g.MaxRoiPool(g.widened(data), rois, pooled_shape=op.bins, spatial_scale=op.scale)


@register(ops.ROIAlign, needs=["RoiAlign"])
def roi_align(g: Builder, op: ops.ROIAlign, data: Value, rois: Value) -> Value:
    image, corners = _split(g, op, data, rois)
    if op.aligned and g.opset < 16:  # before opset 16, RoiAlign enlarges small regions to one pixel
        return _aligned_by_samples(g, op, data, image, corners)
    if op.aligned and op.sample_ratio <= 0:  # an inverted region has no samples; onnxruntime fails on a negative count
        low, high = halves(g, corners)
        corners = g.Concat(low, g.Max(low, high), axis=1)
    out = g.RoiAlign(
        g.widened(data),
        corners,
        g.Squeeze(image, axes=[1]),
        output_height=op.bins[0],
        output_width=op.bins[1],
        sampling_ratio=max(op.sample_ratio, 0),
        spatial_scale=op.scale,
        coordinate_transformation_mode=None if g.opset < 16 else "half_pixel" if op.aligned else "output_half_pixel",
    )
    if not op.position_sensitive:
        return out
    regions, cells = rois.shape[0], math.prod(op.cells)
    diagonal = g.Slice(g.reshape(out, [regions, -1, cells**2]), [0], [cells**2], [2], [cells + 1])
    return g.reshape(diagonal, [regions, -1, *op.bins])


def _lattice(g: Builder, size: Value, ratio: int) -> tuple[Value, Value]:
    """Return how many samples a bin of this size has each way, and the column 0.5, 1.5, ... for the largest count."""
    if ratio > 0:
        counts, most = g.cast([ratio] * 2, size.dtype), g.constant(ratio)
    else:
        counts = g.Relu(g.Ceil(size))
        most = g.cast(g.Max(g.ReduceMax(counts, keepdims=0), 1), INT64)
    return counts, g.Unsqueeze(g.arange(most, size.dtype) + 0.5, axes=[1])


def _aligned_by_samples(g: Builder, op: ops.ROIAlign, data: Value, image: Value, corners: Value) -> Value:
    low, high = halves(g, g.Unsqueeze(corners * op.scale - 0.5, axes=[1, 2, 3, 4]))
    size = (high - low) / op.bins[::-1]
    counts, middles = _lattice(g, size, op.sample_ratio)
    points = low + size * op.places()[:, :, None] + middles * (size / counts)
    total, _ = _sum_samples(g, *_planes(g, op, data, image), points, 1, middles < counts)
    return _channels_first(g, op, total / g.Max(g.ReduceProd(counts, axes=[-1], keepdims=0), 1))


@register(ops.RotatedROIAlign)
def rotated_roi_align(g: Builder, op: ops.RotatedROIAlign, data: Value, rois: Value) -> Value:
    image, boxes = _split(g, op, data, rois)
    boxes = g.Unsqueeze(boxes, axes=[1, 2, 3, 4])
    centre, extent = halves(g, boxes * op.scale)
    extent = g.Max(extent, 1)
    size = extent / op.bins[::-1]
    counts, middles = _lattice(g, size, op.sampling_ratio)
    across, down = _xy(g, size * op.places()[:, :, None] + middles * (size / counts) - extent / 2)
    across, down = g.Unsqueeze(across, axes=[4]), g.Unsqueeze(down, axes=[5])
    angle = columns(g, boxes, 4) * (math.pi / 180)
    x = columns(g, centre, 0, 1) + across * g.Cos(angle) + down * g.Sin(angle)
    y = columns(g, centre, 1, 2) + down * g.Cos(angle) - across * g.Sin(angle)

    wanted_x, wanted_y = _xy(g, middles < counts)
    is_used = g.Unsqueeze(wanted_x, axes=[-2]) & g.Unsqueeze(wanted_y, axes=[-1])
    planes, plane = _planes(g, op, data, image)
    width, height = _xy(g, _limits(g, planes, x.dtype))
    is_used = is_used & (x >= -1) & (x <= width) & (y >= -1) & (y <= height)
    x, y = (g.Where(is_used, g.Min(g.Relu(at), limit - 1), _OUTSIDE) for at, limit in ((x, width), (y, height)))
    return _channels_first(g, op, _sum_at(g, planes, plane, y, x) / g.ReduceProd(counts, axes=[-1], keepdims=0))


def _regions(g: Builder, op: ops.PositionSensitive, corners: Value) -> tuple[Value, Value]:
    """Return the corners of each region on the feature map."""
    rounded = g.Sign(corners) * g.Floor(g.Abs(corners) + 0.5)  # ONNX's Round rounds halves to even
    return halves(g, g.Unsqueeze(g.Add(rounded, [0, 0, 1, 1]) * op.scale, axes=[1, 2, 3]))


@register(ops.PSROIPooling)
def psroi_pooling(g: Builder, op: ops.PSROIPooling, data: Value, rois: Value) -> Value:
    image, corners = _split(g, op, data, rois)
    planes, plane = _planes(g, op, data, image)
    low, high = _regions(g, op, corners)
    size = g.Max(high - low, 0.1) / op.pooled_size
    edges = g.Floor(size * op.places() + low), g.Ceil(size * (op.places() + 1) + low)
    (left, top), (right, bottom) = (
        _xy(g, g.cast(g.Min(g.Relu(each), _limits(g, planes, each.dtype)), INT64)) for each in edges
    )
    # Any window's sum is four entries of a summed-area table, whose differences need double precision.
    sums = g.CumSum(g.CumSum(g.Pad(g.cast(planes, FLOAT64), [0, 1, 1, 0, 0, 0, 0, 0]), 1), 2)
    _, height, width, depth = g.sizes(sums)

    def up_to(y: Value, x: Value) -> Value:
        return g.Gather(g.reshape(sums, [-1, depth]), (plane * height + y) * width + x)

    total = (up_to(bottom, right) - up_to(bottom, left)) - (up_to(top, right) - up_to(top, left))
    area = g.Max(g.cast((bottom - top) * (right - left), FLOAT64), 1)
    return _channels_first(g, op, total / g.Unsqueeze(area, axes=[4]))


@register(ops.DeformablePSROIPooling)
def deformable_psroi_pooling(
    g: Builder, op: ops.DeformablePSROIPooling, data: Value, rois: Value, trans: Value | None
) -> Value:
    image, corners = _split(g, op, data, rois)
    low, high = (each - 0.5 for each in _regions(g, op, corners))
    extent = g.Max(high - low, 0.1)
    size = extent / op.pooled_size
    classes: Dim = 1
    first = size * op.places() + low
    if trans is not None:
        moves = g.Gather(g.Gather(g.widened(trans), op.part_of_bins(), axis=2), op.part_of_bins(), axis=3)
        moves = g.moveaxis(g.reshape(moves, [rois.shape[0], -1, 2, *op.bins]), 2, 4)
        first, classes = first + moves * op.trans_std * extent, moves.shape[1]
    steps = g.Unsqueeze(size / op.sample_per_part, axes=[4]) * np.arange(op.sample_per_part)[:, None]
    total, count = _sum_samples(g, *_planes(g, op, data, image, classes), g.Unsqueeze(first, axes=[4]) + steps, 0.5)
    return _channels_first(g, op, total / g.Max(count, 1))
