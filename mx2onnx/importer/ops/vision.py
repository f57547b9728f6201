"""Resizing, sampling and detection."""

from __future__ import annotations

import itertools
import math
from typing import Any, Literal

import numpy as np

from mx2onnx.importer.context import Context
from mx2onnx.importer.registry import imports
from mx2onnx.importer.tensor import Tensor
from symbols.core.attrs import Ints, to_text
from symbols.core.dims import INT64, Dim, normalize_axes, replace_dims
from symbols.core.errors import GraphError, UnsupportedError, require
from symbols.ops.onnx_maths import Resize

Padding = Literal["zeros", "border", "reflection"]


@imports("Resize", since=11)
def resize(
    g: Context,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    axes: Ints = (),
    **settings: str | float,
) -> Tensor:
    target = next((each for each in (sizes, scales) if each is not None and each.shape != (0,)), None)
    if target is None:
        raise GraphError("one of the inputs 'scales' and 'sizes' must be given")
    if settings["coordinate_transformation_mode"] == "tf_half_pixel_for_nn":
        if (settings["mode"], settings["nearest_mode"]) != ("nearest", "floor"):
            raise UnsupportedError("tf_half_pixel_for_nn with anything but nearest_mode=floor")
        settings |= {"coordinate_transformation_mode": "half_pixel", "nearest_mode": "round_prefer_ceil"}
    if x.dtype.kind != "f" and settings["mode"] != "nearest":
        raise UnsupportedError("interpolation of integers, whose rounding ONNX does not define")
    axes = normalize_axes(axes or range(x.ndim), x.ndim)
    op = Resize.parse({name: to_text(value) for name, value in (settings | {"shape": (), "axes": axes}).items()})
    wanted = target.entries().tolist() if target.type.is_static else [None] * len(axes)
    require(len(wanted) == len(axes), f"there are {len(wanted)} scales or sizes for {len(axes)} axes")
    had = [x.shape[axis] for axis in axes]
    if target is scales:
        if factor := _repeats(op, x, dict(zip(axes, wanted))):
            return g.mx.UpSampling(x, scale=factor, sample_type="nearest")
        dims: list[Any] = list(map(_scaled, had, wanted))
    elif op.keep_aspect_ratio_policy == "stretch":
        dims = wanted
    elif target.const is not None and all(isinstance(dim, int) for dim in had):
        dims = op.plan(np.array(had), target.const)[1].tolist()
    else:
        dims = [None] * len(axes)
    shape = replace_dims(x.shape, dict(zip(axes, dims)))
    return g.sized("_onnx_resize", shape, x, target, roi if op.takes("roi") else None, axes=axes, **settings)


def _scaled(size: Dim, scale: float | None) -> Dim | None:
    if scale is not None and scale.is_integer():
        return size * int(scale)
    return int(np.float32(size) * np.float32(scale)) if scale is not None and isinstance(size, int) else None


def _repeats(op: Resize, x: Tensor, scales: dict[int, float | None]) -> int | None:
    """The factor by which a Resize repeats pixels, or None if it does anything else."""
    factors = [scales.get(axis, 1.0) for axis in range(x.ndim)]
    modes = (op.coordinate_transformation_mode, op.nearest_mode.partition("_")[0])
    if op.mode != "nearest" or modes not in (("asymmetric", "floor"), ("half_pixel", "round")) or x.dtype.kind != "f":
        return None
    factor = factors[-1]
    return int(factor) if factor and factor.is_integer() and factors == [1, 1, factor, factor] else None


@imports("Resize", "Upsample")
def resize_by_scales(g: Context, x: Tensor, scales: Tensor, mode: str) -> Tensor:
    if mode == "nearest" and scales.const is not None and scales.const.min() < 1:
        raise UnsupportedError("mode=nearest with a scale under 1, whose rounding is not defined before opset 11")
    mode = "linear" if mode == "bilinear" else mode
    return resize(g, x, scales=scales, mode=mode, coordinate_transformation_mode="asymmetric", nearest_mode="floor")


@imports("GridSample")
def grid_sample(
    g: Context,
    x: Tensor,
    grid: Tensor,
    align_corners: bool,
    mode: Literal["nearest", "linear", "bilinear", "cubic", "bicubic"],
    padding_mode: Padding,
) -> Tensor:
    if x.dtype.kind != "f" and mode != "nearest":
        raise UnsupportedError("interpolation of integers, whose rounding ONNX does not define")
    if x.ndim == 4 and mode.endswith("linear") and padding_mode == "zeros" and align_corners:
        return g.mx.BilinearSampler(x, g.moveaxis(x.like(grid), -1, 1))
    points = g.Reshape(g.widened(grid), [0, -1, x.ndim - 2])
    sizes, taps = g.sizes(x), list[list[tuple[Tensor, Tensor]]]()
    for axis in range(2, x.ndim):  # a grid has the last axis first
        size, unit = points.like(sizes[axis]), (g.Gather(points, x.ndim - 1 - axis, axis=2) + 1) / 2
        place = unit * (size - 1) if align_corners else unit * size - 0.5
        stride = math.prod(sizes[axis + 1 :])
        taps.append([])
        for index, weight in _taps(g, place, size, mode, padding_mode, align_corners):
            inside = g.Clip(
                _reflected(g, index, size, align_corners) if padding_mode == "reflection" else index, 0, size - 1
            )
            weight = weight * points.like(g.Equal(inside, index)) if padding_mode == "zeros" else weight
            taps[-1].append((g.cast(inside, INT64) * stride, weight))
    pixels, terms = g.moveaxis(g.Reshape(x, [0, 0, -1]), 1, 2), []
    for corner in itertools.product(*taps):
        indices, weights = zip(*corner)
        values = g.GatherND(pixels, g.Unsqueeze(g.Sum(*indices), [2]), batch_dims=1)
        terms.append(values * x.like(g.Unsqueeze(g.Mul(*weights), [2])))
    return g.Reshape(g.moveaxis(g.Sum(*terms), 1, 2), [0, 0, *g.sizes(grid)[1:-1]])


def _taps(
    g: Context, place: Tensor, size: Tensor, mode: str, padding_mode: Padding, align_corners: bool
) -> list[tuple[Tensor, Tensor]]:
    """The pixels along one axis that a sample is made of, and their weights."""
    if mode == "nearest":
        place = _reflected(g, place, size, align_corners) if padding_mode == "reflection" else place
        return [(g.Round(place), place.like([[1]]))]
    first = g.Floor(place)
    t = place - first
    if mode.endswith("linear"):
        return [(first, 1 - t), (first + 1, t)]
    near, far = (
        [(1.25 * d - 2.25) * d * d + 1 for d in (t, 1 - t)],
        [-0.75 * d * (1 - d) * (1 - d) for d in (t, 1 - t)],
    )
    return [(first - 1, far[0]), (first, near[0]), (first + 1, near[1]), (first + 2, far[1])]


def _reflected(g: Context, place: Tensor, size: Tensor, align_corners: bool) -> Tensor:
    """Mirror at the centres of the outermost pixels, or at their outer edges."""
    low, span = (0, g.Max(size - 1, size.like(1))) if align_corners else (-0.5, size)
    return span - g.Abs(g.Mod(g.Abs(place - low), span * 2, fmod=True) - span) + low


@imports("RoiAlign")
def roi_align(
    g: Context,
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    mode: Literal["avg"],
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] = "output_half_pixel",
) -> Tensor:
    return g.mx._contrib_ROIAlign(
        x,
        g.Concat(g.Unsqueeze(rois.like(batch_indices), [1]), rois, axis=1),
        pooled_size=(output_height, output_width),
        spatial_scale=spatial_scale,
        sample_ratio=sampling_ratio or -1,
        aligned=coordinate_transformation_mode == "half_pixel",
    )


@imports("MaxRoiPool")
def max_roi_pool(g: Context, x: Tensor, rois: Tensor, pooled_shape: Ints, spatial_scale: float) -> Tensor:
    return g.mx.ROIPooling(x, rois, pooled_size=pooled_shape, spatial_scale=spatial_scale)


@imports("NonMaxSuppression")
def non_max_suppression(
    g: Context,
    boxes: Tensor,
    scores: Tensor,
    max_output_boxes_per_class: Tensor | None = None,
    iou_threshold: Tensor | None = None,
    score_threshold: Tensor | None = None,
    center_point_box: bool = False,
) -> Tensor:
    limit = g.Reshape(0 if max_output_boxes_per_class is None else max_output_boxes_per_class, [1])
    overlap = g.Reshape(0.0 if iou_threshold is None else iou_threshold, [1])
    floor = None if score_threshold is None else g.Reshape(score_threshold, [1])
    return g.mx._onnx_nms(
        boxes, scores, limit, overlap, floor, center_point_box=center_point_box, has_floor=floor is not None
    )
