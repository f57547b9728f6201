"""The correlation layer that optical flow networks use to compute a cost volume."""

from __future__ import annotations

import itertools

import numpy as np

from symbols.core.dims import Array, Shape, Type, common_shape
from symbols.core.errors import require
from symbols.core.registry import Operator, operator
from symbols.ops.convolution import window_count
from symbols.ops.pooling import Pooling
from symbols.ops.products import widened


@operator("Correlation")
class Correlation(Operator):
    """Compares patches of two images by mean product or absolute difference, with a channel for each displacement."""

    floats_only = True

    kernel_size: int = 1
    max_displacement: int = 1
    stride1: int = 1
    stride2: int = 1
    pad_size: int = 0
    is_multiply: bool = True

    def validate(self) -> None:
        require(self.kernel_size > 0 and self.kernel_size % 2, "kernel_size must be positive and odd")
        require(min(self.stride1, self.stride2) > 0, "stride1 and stride2 must be positive")
        require(min(self.max_displacement, self.pad_size) >= 0, "max_displacement and pad_size cannot be negative")

    @property
    def patch_mean(self) -> Pooling:
        return Pooling(kernel=(self.kernel_size,) * 2, stride=(self.stride1,) * 2, pool_type="avg")

    @property
    def shifts(self) -> range:
        """The displacements along either axis."""
        farthest = self.max_displacement // self.stride2 * self.stride2
        return range(-farthest, farthest + 1, self.stride2)

    def infer(self, data1: Type, data2: Type) -> Shape:
        data1.expect(None, None, None, None)
        batch, _, *sizes = common_shape(data1, data2)
        extent = self.kernel_size + 2 * self.max_displacement
        counts = (window_count(size, extent, self.stride1, 2 * self.pad_size) for size in sizes)
        return batch, len(self.shifts) ** 2, *counts

    def run(self, data1: Array, data2: Array) -> Array:
        first, second = (np.pad(widened(x), [(0, 0)] * 2 + [(self.pad_size,) * 2] * 2) for x in (data1, data2))
        border, (height, width) = self.max_displacement, first.shape[2:]

        def shifted(x: Array, dy: int, dx: int) -> Array:
            return x[:, :, border + dy : height - border + dy, border + dx : width - border + dx]

        fixed, moved = (
            shifted(first, 0, 0),
            (shifted(second, *each) for each in itertools.product(self.shifts, repeat=2)),
        )
        costs = [(fixed * each if self.is_multiply else np.abs(fixed - each)).mean(axis=1) for each in moved]
        return self.patch_mean.compute(np.stack(costs, axis=1))[0]
