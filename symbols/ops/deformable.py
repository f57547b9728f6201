"""Deformable convolution. `offset` has a y and an x for each deformable group and each kernel position (tap)."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from symbols.core.dims import FLOAT32, Array, Shape, Type
from symbols.core.errors import require
from symbols.core.registry import operator
from symbols.ops.convolution import Convolution, Sliding
from symbols.ops.products import widened
from symbols.ops.sampling import sample


class Deformable(Sliding):
    """Base class. Samples the zero-padded image bilinearly at the shifted kernel positions."""

    floats_only = True

    num_filter: int
    num_group: int = 1
    num_deformable_group: int = 1
    no_bias: bool = False

    def validate(self) -> None:
        require(len(self.kernel) == 2, "kernel must have two axes")
        require(self.num_deformable_group > 0, "num_deformable_group must be positive")
        super().validate()
        self._regular_convolution().validate()

    def takes(self, name: str) -> bool:
        return not self.no_bias

    def _regular_convolution(self) -> Convolution:
        return Convolution(**{name: getattr(self, name) for name in Convolution.fields()})

    def tap_origins(self) -> Array:
        """The positions (y, x) that the first window reads before offsets are added, with shape (taps, 2, 1, 1)."""
        taps = np.indices(self.kernel).reshape(2, -1).T * self.dilate - self.pad
        return taps[:, :, None, None].astype(FLOAT32)

    def _infer(self, data: Type, offset: Type, mask: Type | None, weight: Type, bias: Type | None) -> Shape:
        batch, _, *sizes = shape = self._regular_convolution().infer(data, weight, bias)
        channels, groups = data.shape[1], self.num_deformable_group
        require(
            not isinstance(channels, int) or channels % groups == 0, "num_deformable_group must divide the channels"
        )
        require(0 not in data.shape[2:], "the images are empty")
        offset.expect(batch, 2 * groups * math.prod(self.kernel), *sizes)
        if mask:
            mask.expect(batch, groups * math.prod(self.kernel), *sizes)
        return shape

    def _run(self, data: Array, offset: Array, mask: Array | None, weight: Array, bias: Array | None) -> Array:
        groups, taps, sizes = self.num_deformable_group, math.prod(self.kernel), offset.shape[2:]
        positions = self.tap_origins() + np.indices(sizes, FLOAT32) * np.array(self.stride, FLOAT32)[:, None, None]
        filters = widened(weight).reshape(self.num_group, self.num_filter // self.num_group, -1)
        out = np.empty((len(data), self.num_filter, *sizes), filters.dtype)
        for n, image in enumerate(data):  # one at a time, since the columns are many times an image's size
            y, x = np.moveaxis(offset[n].reshape(groups, taps, 2, *sizes) + positions, 2, 0)
            _, height, width = image.shape
            if mask is None:
                gain = (y >= 0) & (y < height) & (x >= 0) & (x < width)
                y, x = np.minimum(y, height - 1), np.minimum(x, width - 1)
            else:
                gain = mask[n].reshape(y.shape)
            columns = np.stack(list(map(sample, np.split(image, groups), y, x, gain)))
            out[n] = (filters @ columns.reshape(self.num_group, filters.shape[2], -1)).reshape(out.shape[1:])
        return out if bias is None else out + bias[:, None, None]


@operator("_contrib_DeformableConvolution", "DeformableConvolution", "_npx_deformable_convolution")
class DeformableConvolution(Deformable):
    """Convolution whose taps are moved by `offset`. The last row and column extend by one pixel, and then are zero."""

    layout: Literal["NCHW"] | None = None

    def infer(self, data: Type, offset: Type, weight: Type, bias: Type | None) -> Shape:
        return self._infer(data, offset, None, weight, bias)

    def run(self, data: Array, offset: Array, weight: Array, bias: Array | None = None) -> Array:
        return self._run(data, offset, None, weight, bias)


@operator(
    "_contrib_ModulatedDeformableConvolution", "ModulatedDeformableConvolution", "_npx_modulated_deformable_convolution"
)
class ModulatedDeformableConvolution(Deformable):
    """Convolution whose taps are moved by `offset` and weighted by `mask`."""

    im2col_step: int = 64
    layout: Literal["NCHW"] | None = None

    def infer(self, data: Type, offset: Type, mask: Type, weight: Type, bias: Type | None) -> Shape:
        return self._infer(data, offset, mask, weight, bias)

    def run(self, data: Array, offset: Array, mask: Array, weight: Array, bias: Array | None = None) -> Array:
        return self._run(data, offset, mask, weight, bias)
