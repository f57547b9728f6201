"""Pooling over regions of interest. A row of `rois` is (image, left, top, right, bottom).

A region is divided into bins. Arrays that describe bins have the axes (region, class, row, column), followed by an axis
for (x, y) if they hold coordinates. A region whose image index is out of range, such as -1, gives zeros.
"""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import FLOAT32, INT64, Array, Shape, SizeT, Type
from symbols.core.errors import require
from symbols.core.registry import Operator, operator
from symbols.ops.products import widened
from symbols.runtime import kernels


def _rounded(x: Array) -> Array:
    """Round to the nearest integer, with ties away from zero."""
    return np.trunc(x + np.copysign(0.5, x))


def _corners(rois: Array) -> tuple[Array, Array]:
    rows = widened(rois)[:, None, None, None]
    return rows[..., 1:3], rows[..., 3:5]


class RegionPooling(Operator):
    """Where pooling is position-sensitive, each output channel has an input channel for each cell of a coarse grid."""

    floats_only = True
    roi_columns: ClassVar[int] = 5

    @property
    def bins(self) -> Ints:
        """How many rows and columns of bins a region has."""
        size = self.attributes()["pooled_size"]
        return (size, size) if isinstance(size, int) else size

    @property
    def cells(self) -> Ints:
        return 1, 1

    @property
    def scale(self) -> float:
        """`spatial_scale` in single precision, as in MXNet. Its rounding decides on which pixel an edge falls."""
        return float(np.float32(self.attributes()["spatial_scale"]))

    def validate(self) -> None:
        require(len(self.bins) == 2 and min(self.bins) > 0, "pooled_size must be a positive height and width")
        require(0 < self.scale <= 1, "spatial_scale must be above 0, and at most 1")

    def output_channels(self, channels: SizeT) -> SizeT | int:
        cells = math.prod(self.cells)
        require(not isinstance(channels, int) or channels % cells == 0, f"the channels must be a multiple of {cells}")
        return channels // cells

    def infer(self, data: Type, rois: Type) -> Shape:
        _, channels, *sizes = data.expect(None, None, None, None)
        require(0 not in sizes, "the images are empty")
        return rois.expect(None, self.roi_columns)[0], self.output_channels(channels), *self.bins

    def places(self) -> Array:
        """The column and row of each bin."""
        return np.moveaxis(np.indices(self.bins, FLOAT32)[::-1], 0, 2)

    def cell_of_bins(self) -> Array:
        rows, columns = (np.arange(bins) * cells // bins for bins, cells in zip(self.bins, self.cells))
        return rows[:, None] * self.cells[1] + columns

    def _planes(self, data: Array, rois: Array, classes: int = 1) -> tuple[Array, Array]:
        """The data as a channels-last plane for each image, class and cell, and the plane of each bin."""
        images, channels, height, width = data.shape
        cells, depth = math.prod(self.cells), self.output_channels(channels) // classes
        planes = data[:, : classes * depth * cells].reshape(images * classes, depth, cells, height, width)
        image = np.trunc(rois[:, 0, None, None, None])
        plane = (image.astype(INT64) * classes + np.arange(classes)[:, None, None]) * cells + self.cell_of_bins()
        planes = np.moveaxis(planes, 1, 4).reshape(images * classes * cells, height, width, depth)
        return planes, np.where((image >= 0) & (image < images), plane, -1)

    def _channels_first(self, bins: Array) -> Array:
        regions, classes, *_, depth = bins.shape
        return np.ascontiguousarray(np.moveaxis(bins, 4, 2)).reshape(regions, classes * depth, *self.bins)


@operator("ROIPooling", "_npx_roi_pooling")
class ROIPooling(RegionPooling):
    """The maximum of each bin of each region, whose corners are rounded to whole pixels."""

    pooled_size: Ints
    spatial_scale: float

    def run(self, data: Array, rois: Array) -> Array:
        low, high = (_rounded(each * self.scale) for each in _corners(rois))
        size = np.maximum(high - low + 1, 1) / np.array(self.bins[::-1], FLOAT32)
        start, stop = low + np.floor(self.places() * size), low + np.ceil((self.places() + 1) * size)
        return self._channels_first(kernels.regions.reduce_windows(*self._planes(data, rois), start, stop, True))


@operator("_contrib_ROIAlign")
class ROIAlign(RegionPooling):
    """The mean of bilinear samples in each bin of each region: `sample_ratio` per axis, or else one per pixel."""

    pooled_size: Ints
    spatial_scale: float
    sample_ratio: int = -1
    position_sensitive: bool = False
    aligned: bool = False

    @property
    def cells(self) -> Ints:
        return self.bins if self.position_sensitive else (1, 1)

    def run(self, data: Array, rois: Array) -> Array:
        low, high = (each * self.scale - self.aligned / 2 for each in _corners(rois))
        size = (high - low if self.aligned else np.maximum(high - low, 1)) / np.array(self.bins[::-1], FLOAT32)
        counts = self.sample_ratio if self.sample_ratio > 0 else np.maximum(np.ceil(size), 0)
        lattice = low + self.places() * size + size / counts / 2, size / counts, counts
        return self._channels_first(kernels.regions.average_samples(*self._planes(data, rois), *lattice, 1, False))


@operator("_contrib_RROIAlign")
class RotatedROIAlign(RegionPooling):
    """ROIAlign for rotated regions. A row of `rois` is (image, centre x, centre y, width, height, degrees)."""

    roi_columns = 6

    pooled_size: Ints
    spatial_scale: float
    sampling_ratio: int = -1

    def run(self, data: Array, rois: Array) -> Array:
        planes = np.ascontiguousarray(np.moveaxis(widened(data), 1, 3))
        out = np.zeros((len(rois), *self.bins, data.shape[1]), planes.dtype)
        for roi, bins in zip(widened(rois), out):
            if 0 <= np.trunc(roi[0]) < len(data) and np.isfinite(roi).all():
                points = self._sample_points(roi)
                # The lattice is not parallel to the axes, so the kernel gets each point as a bin of its own.
                image, no_step, once = np.full(points.shape[:-1], int(roi[0])), np.zeros(2), np.ones(2)
                bins[:] = kernels.regions.average_samples(planes, image, points, no_step, once, 1, False).mean((1, 3))
        return np.moveaxis(out, 3, 1)

    def _sample_points(self, roi: Array) -> Array:
        """The x and y of a region's samples, with the axes (row of bins, row in the bin, column, column in the bin)."""
        centre, extent, angle = roi[1:3] * self.scale, np.maximum(roi[3:5] * self.scale, 1), np.radians(roi[5])
        offsets = []
        for size, bins in zip(extent, self.bins[::-1]):
            count = self.sampling_ratio if self.sampling_ratio > 0 else math.ceil(size / bins)
            offsets.append(((np.arange(bins * count) + 0.5) / (bins * count) - 0.5).reshape(bins, count) * size)
        x, y = offsets[0], offsets[1][:, :, None, None]
        return np.stack([x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)], -1) + centre


class PositionSensitive(RegionPooling):
    """The pooling of R-FCN, which rounds a region's corners before it scales them."""

    spatial_scale: float
    output_dim: int

    @property
    def cells(self) -> Ints:
        return (self.attributes()["group_size"] or self.bins[0],) * 2

    def validate(self) -> None:
        super().validate()
        require(min(self.output_dim, *self.cells) > 0, "output_dim and group_size must be positive")

    def output_channels(self, channels: SizeT) -> SizeT | int:
        needed = self.output_dim * math.prod(self.cells)
        require(
            not isinstance(channels, int) or channels >= needed, f"data needs {needed} channels, but has {channels}"
        )
        return self.output_dim

    def _regions(self, rois: Array, shift: float = 0) -> tuple[Array, Array]:
        """Where each region starts, and its size."""
        low, high = ((_rounded(each) + end) * self.scale - shift for end, each in enumerate(_corners(rois)))
        return low, np.maximum(high - low, 0.1)


@operator("_contrib_PSROIPooling")
class PSROIPooling(PositionSensitive):
    """The mean of each bin of each region, in the channels that belong to the bin's position."""

    pooled_size: int
    group_size: int = 0

    def run(self, data: Array, rois: Array) -> Array:
        low, extent = self._regions(rois)
        size = extent / self.pooled_size
        start, stop = np.floor(self.places() * size + low), np.ceil((self.places() + 1) * size + low)
        return self._channels_first(kernels.regions.reduce_windows(*self._planes(data, rois), start, stop, False))


@operator("_contrib_DeformablePSROIPooling")
class DeformablePSROIPooling(PositionSensitive):
    """Position-sensitive pooling of bilinear samples, in bins that `trans` moves by a fraction of the region's size."""

    group_size: int
    pooled_size: int
    part_size: int = 0
    sample_per_part: int = 1
    trans_std: float = 0
    no_trans: bool = False

    def validate(self) -> None:
        super().validate()
        require(self.part_size >= 0 and self.sample_per_part > 0, "part_size and sample_per_part must be positive")

    def takes(self, name: str) -> bool:
        return not self.no_trans

    def part_of_bins(self) -> Array:
        """The row of `trans` for each row of bins, and likewise the column."""
        fractions = np.arange(self.pooled_size, dtype=FLOAT32) / self.pooled_size
        return (fractions * (self.part_size or self.pooled_size)).astype(INT64)

    def infer(self, data: Type, rois: Type, trans: Type | None = None) -> Shape:
        shape = super().infer(data, rois)
        if trans:
            moves = trans.expect(shape[0], None, *[self.part_size or self.pooled_size] * 2)[1]
            fits = not isinstance(moves, int) or (moves and moves % 2 == 0 and self.output_dim % (moves // 2) == 0)
            require(fits, "trans needs an x and a y for each class, and the classes must divide output_dim")
        return shape

    def run(self, data: Array, rois: Array, trans: Array | None = None) -> Array:
        low, extent = self._regions(rois, 0.5)
        size, classes = extent / self.pooled_size, 1 if trans is None else trans.shape[1] // 2
        first = self.places() * size + low
        if trans is not None:
            moves = widened(trans).take(self.part_of_bins(), 2).take(self.part_of_bins(), 3)
            first = (
                first + np.moveaxis(moves.reshape(len(rois), classes, 2, *self.bins), 2, 4) * self.trans_std * extent
            )
        lattice = first, size / self.sample_per_part, self.sample_per_part
        pooled = kernels.regions.average_samples(*self._planes(data, rois, classes), *lattice, 0.5, True)
        return self._channels_first(pooled)
