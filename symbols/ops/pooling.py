"""Pooling."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import Array, Dim, Shape, Type, static
from symbols.core.errors import require
from symbols.core.registry import Composer, Composite, Operator, TensorLike, operator
from symbols.ops.convolution import Layout, per_axis, spatial_axes, window_count
from symbols.ops.products import widened
from symbols.runtime import kernels


@operator("Pooling", "_npx_pooling")
class Pooling(Operator):
    """The maximum, mean, sum or p-norm of each window over one to three axes, or with `global_pool` of each channel."""

    floats_only = True

    kernel: Ints = ()
    pool_type: Literal["avg", "lp", "max", "sum"] = "max"
    global_pool: bool = False
    pooling_convention: Literal["full", "same", "valid"] = "valid"
    stride: Ints = ()
    pad: Ints = ()
    p_value: int | None = None
    count_include_pad: bool | None = None
    layout: Layout | None = None

    def validate(self) -> None:
        require(self.pool_type != "lp" or self.p_value in (1, 2, 3), "lp pooling needs a p_value of 1, 2 or 3")
        if self.global_pool:
            return
        rank = len(self.kernel)
        require(1 <= rank <= 3, "kernel must have one to three axes")
        require(not self.layout or len(self.layout) == rank + 2, "layout does not match the number of axes of kernel")
        for name, least in (("kernel", 1), ("stride", 1), ("pad", 0)):  # MXNet ignores extra values
            setattr(self, name, per_axis(name, getattr(self, name)[:rank], rank, least))
        require(
            self.pooling_convention != "same" or not any(self.pad), "pad must be 0 when pooling_convention is 'same'"
        )

    @property
    def overhangs(self) -> list[int]:
        """How far the last window may extend beyond the padding, along each axis."""
        limits = {"valid": [1] * len(self.kernel), "full": self.stride, "same": self.kernel}[self.pooling_convention]
        return [each - 1 for each in limits]

    @property
    def counted_pad(self) -> Ints:
        """The padding that counts towards a mean's divisor. An overhang never does."""
        return (0,) * len(self.pad) if self.count_include_pad is False else self.pad

    def output_sizes(self, sizes: Shape) -> list[Dim]:
        if self.global_pool:
            return [1] * len(sizes)
        rows = zip(sizes, self.kernel, self.stride, self.pad, self.overhangs)
        return [window_count(size, extent, stride, 2 * pad + over) for size, extent, stride, pad, over in rows]

    def infer(self, data: Type) -> Shape:
        shape = data.shape if self.global_pool else data.expect(None, None, *[None] * len(self.kernel))
        require(3 <= len(shape) <= 5, "data must have one to three axes besides the batch and the channels")
        axes = spatial_axes(self.layout, len(shape))
        return *shape[: axes.start], *self.output_sizes(shape[axes.start : axes.stop]), *shape[axes.stop :]

    def run(self, data: Array) -> Array:
        axes = spatial_axes(self.layout, data.ndim)
        sizes = data.shape[axes.start : axes.stop]
        if self.global_pool:
            whole = {"kernel": sizes, "stride": (), "pad": (), "pooling_convention": "valid", "global_pool": False}
            return Pooling(**self.attributes() | whole).run(data)
        windows, counts = {}, static(self.output_sizes(sizes))
        for axis, count, extent, stride, pad in zip(axes, counts, self.kernel, self.stride, self.pad):
            starts = np.arange(count) * stride - pad
            windows[axis] = starts, starts + extent
        if self.pool_type == "max":
            return kernels.pooling.maximum(data, windows)
        if self.pool_type == "avg":
            return kernels.pooling.mean(data, windows, dict(zip(axes, self.counted_pad)))
        if self.power == 1:
            return kernels.pooling.total(data, windows)
        return (np.sqrt if self.power == 2 else np.cbrt)(kernels.pooling.total(widened(data) ** self.power, windows))

    @property
    def power(self) -> int:
        """The power to which the data is raised before summing. As in MXNet, no absolute value is taken."""
        return self.p_value if self.pool_type == "lp" and self.p_value else 1


@operator("Pooling_v1")
class PoolingV1(Composite, Pooling):
    """The old Pooling, for images. It pads with zeros even for a maximum, and a mean divides by the whole window."""

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        pooling = Pooling(**self.attributes())
        if self.global_pool:
            return F(pooling, data)
        if self.pool_type == "avg" and any(self.overhangs):
            return F._div_scalar(F(pooling.replace(pool_type="sum"), data), scalar=math.prod(self.kernel))
        if self.pool_type == "max" and any(self.pad):
            widths = tuple(pad for pad in (0, 0, *self.pad) for _ in range(2))
            return F(pooling.replace(pad=(0,) * len(self.pad)), F.Pad(data, mode="constant", pad_width=widths))
        return F(pooling, data)


@operator("_contrib_AdaptiveAvgPooling2D")
class AdaptiveAveragePooling(Operator):
    """Averages over windows that are chosen to give `output_size`, whatever the size of the image."""

    floats_only = True

    output_size: Ints = ()

    def validate(self) -> None:
        sizes = self.output_size * 2 if len(self.output_size) == 1 else self.output_size
        require(len(sizes) <= 2, "output_size must have at most two numbers")
        self.output_size = per_axis("output_size", sizes, 2, 1)

    def infer(self, data: Type) -> Shape:
        return data.expect(None, None, None, None)[:2] + self.output_size

    @staticmethod
    def bounds(size: Any, count: int) -> tuple[Any, Any]:
        """Where each of `count` windows starts and stops along an axis."""
        return np.arange(count) * size // count, (np.arange(1, count + 1) * size + (count - 1)) // count

    def run(self, data: Array) -> Array:
        windows = {axis: self.bounds(data.shape[axis], count) for axis, count in zip((2, 3), self.output_size)}
        return kernels.pooling.mean(data, windows)
