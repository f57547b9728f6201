"""ONNX's Round, Mod with `fmod` and Resize, which MXNet does not have. Imported models use them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import FLOAT32, INT64, Array, Shape, Type, broadcast, normalize_axes
from symbols.core.errors import require
from symbols.core.registry import Operator, operator
from symbols.ops.onnx_shapes import Sized
from symbols.ops.unary import Rounding
from symbols.runtime import kernels

_NEAREST: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@operator("_onnx_round")
class Round(Rounding):
    """Rounds to the nearest integer, with ties to even."""

    def function(self, x: Array) -> Array:
        return np.rint(x)


@operator("_onnx_fmod")
class Fmod(Operator):
    """The remainder that has the sign of `lhs`. The operands broadcast."""

    def infer(self, lhs: Type, rhs: Type) -> Shape:
        return broadcast(lhs.shape, rhs.shape)

    def run(self, lhs: Array, rhs: Array) -> Array:
        return np.fmod(lhs, rhs)


@operator("_onnx_resize")
class Resize(Sized):
    """ONNX's Resize. `target` has a number for each of `axes`: scales if it is floating-point, and else sizes.

    `antialias` and keeping the aspect ratio export from opset 18, and `half_pixel_symmetric` from 19.
    """

    any_dtype = ("target", "roi")

    axes: Ints
    mode: Literal["nearest", "linear", "cubic"] = "nearest"
    coordinate_transformation_mode: Literal[
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"
    ] = "half_pixel"
    nearest_mode: Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"] = "round_prefer_floor"
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch"
    cubic_coeff_a: float = -0.75
    exclude_outside: bool = False
    extrapolation_value: float = 0
    antialias: bool = False

    def takes(self, name: str) -> bool:
        return self.coordinate_transformation_mode == "tf_crop_and_resize"

    def plan(self, sizes: Array, target: Array) -> tuple[Array, Array]:
        """The scale and the new size of each axis. This uses float32, as runtimes do, so that ties agree."""
        old = sizes.astype(FLOAT32)
        if target.dtype.kind == "f":
            return target.astype(FLOAT32), (old * target.astype(FLOAT32)).astype(INT64)
        scales = target.astype(FLOAT32) / old
        if self.keep_aspect_ratio_policy == "stretch":
            return scales, target
        scales[:] = scales.min() if self.keep_aspect_ratio_policy == "not_larger" else scales.max()
        return scales, np.floor(old * scales + 0.5).astype(INT64)

    def run(self, data: Array, target: Array, roi: Array | None = None) -> Array:
        axes = normalize_axes(self.axes, data.ndim)
        require(target.shape == (len(axes),) and np.all(target > 0), "target needs a positive number for each axis")
        sizes = np.take(data.shape, axes)
        require(sizes.all(), "an empty axis cannot be resized")
        regions = np.reshape([0] * len(axes) + [1] * len(axes) if roi is None else roi, (2, len(axes))).T
        out, outside = data, np.zeros((), bool)
        for axis, size, scale, count, region in zip(axes, sizes.tolist(), *self.plan(sizes, target), regions):
            if scale == 1 and region.tolist() == [0, 1]:
                continue
            sources = self._sources(size, scale, int(count), *region.astype(FLOAT32))
            outside = outside | ((sources < 0) | (sources > size - 1)).reshape(-1, *[1] * (data.ndim - 1 - axis))
            if self.mode == "nearest":
                out = out.take(_NEAREST[self.nearest_mode](sources).astype(INT64), axis, mode="clip")
            else:
                out = kernels.sampling.resample(out, axis, *self._taps(sources, size, float(scale)))
        return out if roi is None else np.where(outside, self.extrapolation_value, out)

    def _sources(self, size: int, scale: np.float32, count: int, start: np.float32, end: np.float32) -> Array:
        """The source coordinate of each output position along one axis."""
        places, mode = np.arange(count, dtype=FLOAT32), self.coordinate_transformation_mode
        if mode == "asymmetric":
            return places / scale
        if mode == "tf_crop_and_resize" and count == 1:
            return places + (start + end) / 2 * (size - 1)
        if mode in ("align_corners", "tf_crop_and_resize"):
            return start * (size - 1) + places * (end - start) * (size - 1) / max(count - 1, 1)
        if mode == "pytorch_half_pixel" and count == 1:
            return places
        if mode == "half_pixel_symmetric":
            shift = size / 2 * (1 - count / (scale * size))
            return (shift + (np.arange(count) + 0.5) / scale - 0.5).astype(FLOAT32)
        return (places + 0.5) / scale - 0.5

    def _taps(self, sources: Array, size: int, scale: float) -> tuple[Array, Array]:
        """The source indices of each output position, and their weights."""
        narrowing = min(scale, 1) if self.antialias else 1
        reach = int(np.ceil((1 if self.mode == "linear" else 2) / narrowing))
        indices = np.floor(sources)[:, None] + np.arange(1 - reach, reach + 1)
        x, a = np.abs(indices - sources[:, None]) * narrowing, self.cubic_coeff_a
        if self.mode == "linear":
            weights = np.maximum(1 - x, 0)
        else:
            weights = np.where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * a * (x < 2))
        if self.exclude_outside:
            weights *= (indices >= 0) & (indices < size)
        return indices, weights / weights.sum(1, keepdims=True)
