"""Bilinear sampling and resizing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import Array, Dim, Shape, Size, SizeT, Type, static
from symbols.core.errors import require
from symbols.core.registry import Composer, Composite, Operator, TensorLike, operator
from symbols.ops.products import widened
from symbols.runtime import kernels


def _scaled(size: Dim, scale: float) -> Dim:
    return int(np.float32(size) * np.float32(scale)) if isinstance(size, int) else Size()


def position_rounding(image: Array, sides: Sequence[int]) -> float:
    """A bound on the error from computing source positions in float32, which implementations round differently."""
    return float(np.finfo(np.float32).eps) * sum(sides) * (float(image.max(initial=0)) - float(image.min(initial=0)))


@operator("_contrib_BilinearResize2D")
class BilinearResize(Operator):
    """Resizes images to a size, by a scale, to the size of a second input, or to the next odd or even size."""

    floats_only = True
    any_dtype = ("like",)

    height: int = 1
    width: int = 1
    scale_height: float | None = None
    scale_width: float | None = None
    mode: Literal["like", "odd_scale", "size", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"] = "size"
    align_corners: bool = True

    @property
    def _is_scaled(self) -> bool:
        return self.mode == "odd_scale" or (self.mode == "size" and self.scale_height is not None)

    def validate(self) -> None:
        require(min(self.height, self.width) > 0, "height and width must be positive")
        scales_fit = all(0 < (scale or 0) < 2**16 for scale in (self.scale_height, self.scale_width))
        require(scales_fit or not self._is_scaled, "scale_height and scale_width must both be given, and positive")

    def takes(self, name: str) -> bool:
        return self.mode == "like"

    def target(self, sizes: Sequence[SizeT], scaled: Callable[[SizeT, float], SizeT]) -> list[SizeT | int]:
        """The new height and width, given those of `like` or of the data. `scaled` multiplies a size."""
        if self.mode == "size" and not self._is_scaled:
            return [self.height, self.width]

        def resized(size: SizeT, scale: float) -> SizeT:
            odd = size % 2
            return {
                "like": lambda: size,
                "size": lambda: scaled(size, scale),
                "odd_scale": lambda: scaled(size - odd, scale) + odd,
                "to_even_down": lambda: size - odd,
                "to_even_up": lambda: size + odd,
                "to_odd_down": lambda: size + odd - 1,
                "to_odd_up": lambda: size - odd + 1,
            }[self.mode]()

        return list(map(resized, sizes, (self.scale_height or 1, self.scale_width or 1)))

    def infer(self, data: Type, like: Type | None) -> Shape:
        shape = data.expect(None, None, None, None)
        target = self.target((like or data).expect(None, None, None, None)[2:], _scaled)
        require(
            0 not in (*shape[2:], *target), f"cannot resize {shape[2:]} to {tuple(target)}: an image must not be empty"
        )
        return (*shape[:2], *target)

    def run(self, data: Array, like: Array | None = None) -> Array:
        height, width = static(self.target((data if like is None else like).shape[2:], _scaled))
        for axis, size in ((3, width), (2, height)):
            if size != data.shape[axis]:
                data = kernels.sampling.resample(data, axis, *self.taps(data.shape[axis], size))
        return data

    def inner_rounding(self, data: Array, *_: Array) -> float:
        return position_rounding(data, data.shape[2:])

    def taps(self, old: int, new: int) -> tuple[Array, Array]:
        """Source indices and weights along one axis. The step and the positions are float32, as in MXNet."""
        if self.align_corners or new == 1:
            sources = np.arange(new) * np.float32((old - 1) / max(new - 1, 1))
        else:
            sources = (np.arange(new) + 0.5) * np.float32(old / new) - 0.5
        return linear_taps(sources.astype(np.float32))


def linear_taps(sources: Array) -> tuple[Array, Array]:
    """The two pixels around each position, and their weights."""
    indices = np.floor(sources)[:, None] + np.arange(2, dtype=sources.dtype)
    return indices, 1 - np.abs(sources[:, None] - indices)


def sample(image: Array, y: Array, x: Array, gain: Array | float = 1) -> Array:
    """Sample a zero-padded image (C, H, W) at pixel coordinates. Returns (C, positions) times `gain`."""

    def neighbours(positions: Array, size: int) -> tuple[Array, Array]:
        indices, weights = linear_taps(positions.ravel())
        inside = (indices >= 0) & (indices < size)
        return np.where(inside, indices, 0).astype(np.int64), np.where(inside, weights, 0)

    channels, height, width = image.shape
    (rows, down), (columns, across) = neighbours(y, height), neighbours(x, width)
    indices = rows[:, :, None] * width + columns[:, None]
    weights = down[:, :, None] * across[:, None] * np.reshape(gain, (-1, 1, 1))
    pixels = image.reshape(channels, height * width)
    return kernels.sampling.resample(pixels, 1, indices.reshape(-1, 4), weights.reshape(-1, 4))


@operator("GridGenerator")
class GridGenerator(Operator):
    """The grid (N, 2, H, W) for BilinearSampler, from affine matrices (N, 6) or from an optical flow (N, 2, H, W)."""

    floats_only = True

    transform_type: Literal["affine", "warp"]
    target_shape: Ints = (0, 0)

    def validate(self) -> None:
        is_size = len(self.target_shape) == 2 and min(self.target_shape) > 0
        require(is_size or self.transform_type == "warp", "target_shape must be a positive height and width")

    def infer(self, data: Type) -> Shape:
        if self.transform_type == "warp":
            return data.expect(None, 2, None, None)
        return (data.expect(None, 6)[0], 2, *self.target_shape)

    def targets(self) -> Array:
        """The homogeneous coordinates (3, H * W) that an affine matrix maps."""
        x, y = np.meshgrid(*(np.linspace(-1, 1, size) for size in self.target_shape[::-1]))
        return np.stack([x, y, np.ones_like(x)]).reshape(3, -1)

    def run(self, data: Array) -> Array:
        if self.transform_type == "affine":
            return (data.reshape(-1, 3) @ self.targets()).reshape(len(data), 2, *self.target_shape)
        half_spans = (np.array(data.shape[:1:-1]) - 1) / 2
        return (data + np.indices(data.shape[2:])[::-1]) / half_spans[:, None, None] - 1


@operator("BilinearSampler")
class BilinearSampler(Operator):
    """Samples zero-padded images at a grid of x and y coordinates, where -1 and 1 are the outermost pixels."""

    floats_only = True
    checks_attributes = True

    def infer(self, data: Type, grid: Type) -> Shape:
        batch, channels, *sizes = data.expect(None, None, None, None)
        require(0 not in sizes, "the images are empty")
        return (batch, channels, *grid.expect(batch, 2, None, None)[2:])

    def run(self, data: Array, grid: Array) -> Array:
        y, x = ((widened(grid[:, 1 - axis]) + 1) * (size - 1) / 2 for axis, size in enumerate(data.shape[2:]))
        return np.reshape(list(map(sample, data, y, x)), (*data.shape[:2], *grid.shape[2:]))


@operator("SpatialTransformer")
class SpatialTransformer(Composite):
    """GridGenerator on the affine matrices `loc`, then BilinearSampler."""

    floats_only = True

    target_shape: Ints = (0, 0)
    transform_type: Literal["affine"]
    sampler_type: Literal["bilinear"]

    def compose(self, F: Composer, data: TensorLike, loc: TensorLike) -> TensorLike:
        return F.BilinearSampler(data, F.GridGenerator(loc, transform_type="affine", target_shape=self.target_shape))
