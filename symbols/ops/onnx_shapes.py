"""Operators of ONNX that take sizes from other tensors, which MXNet does not have. Imported models use them."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import INT64, Array, DType, Shape, Size, Type, normalize_axes
from symbols.core.errors import ShapeError, require
from symbols.core.registry import Operator, operator

KEPT = -2


class ValueChecked(Operator):
    """An operator whose sizes or indices are only known at run time. NumPy's errors about them become `ShapeError`."""

    def compute(self, *operands: Array) -> list[Array]:
        try:
            return super().compute(*operands)
        except (ValueError, IndexError, OverflowError, MemoryError) as error:
            raise ShapeError(str(error)) from error


class Sized(ValueChecked):
    """`shape` describes the result: each item is a size, -1 if unknown, or -2 for the first input's size."""

    shape: Ints

    def infer(self, data: Type, *others: Type | None) -> Shape:
        require(
            KEPT not in self.shape[data.ndim :], f"shape {self.shape} refers to an axis that the input does not have"
        )
        return tuple(
            data.shape[axis] if size == KEPT else Size() if size == -1 else size for axis, size in enumerate(self.shape)
        )


def integers(vector: Array, count: int) -> list[int]:
    require(vector.shape == (count,), f"expected {count} integers, but got an array of shape {vector.shape}")
    return vector.astype(INT64).tolist()


@operator("_onnx_reshape")
class Reshape(Sized):
    """ONNX's Reshape, to sizes that are inputs."""

    any_dtype = ("sizes",)

    allowzero: bool = False

    def run(self, data: Array, sizes: Array) -> Array:
        target = enumerate(integers(sizes, len(self.shape)))
        return data.reshape([size if size or self.allowzero else data.shape[axis] for axis, size in target])


@operator("_onnx_expand")
class Expand(Sized):
    """ONNX's Expand: broadcasts against sizes that are inputs."""

    any_dtype = ("sizes",)

    def run(self, data: Array, sizes: Array) -> Array:
        return np.broadcast_to(data, np.broadcast_shapes(data.shape, tuple(integers(sizes, sizes.size)))).copy()


@operator("_onnx_tile")
class Tile(Sized):
    """ONNX's Tile, with counts that are inputs."""

    any_dtype = ("repeats",)

    def run(self, data: Array, repeats: Array) -> Array:
        return np.tile(data, integers(repeats, data.ndim))


@operator("_onnx_range")
class Range(Sized):
    """ONNX's Range, between bounds that are inputs."""

    def run(self, start: Array, limit: Array, delta: Array) -> Array:
        require(delta.item(), "delta cannot be 0")
        count = math.ceil((limit.item() - start.item()) / delta.item())
        return start.item() + np.arange(max(count, 0)) * delta.item()


def onnx_slice(start: int, end: int, step: int, size: int) -> slice:
    """ONNX's bounds as Python's. They differ in that a backward slice never starts before the first element."""
    return slice(max(start, -size), end, step)


@operator("_onnx_slice")
class Slice(Sized):
    """ONNX's Slice, between bounds that are inputs."""

    any_dtype = ("starts", "ends")

    axes: Ints
    steps: Ints

    def validate(self) -> None:
        require(len(self.axes) == len(self.steps) and all(self.steps), "each axis needs a step that is not 0")

    def run(self, data: Array, starts: Array, ends: Array) -> Array:
        axes = normalize_axes(self.axes, data.ndim)
        rows = zip(axes, integers(starts, len(axes)), integers(ends, len(axes)), self.steps)
        parts = {axis: onnx_slice(start, end, step, data.shape[axis]) for axis, start, end, step in rows}
        return data[tuple(parts.get(axis, slice(None)) for axis in range(data.ndim))]


@operator("_onnx_pad")
class Pad(Sized):
    """ONNX's Pad, by amounts that are inputs; a negative one crops. `wrap` exports from opset 19."""

    any_dtype = ("pads",)

    mode: Literal["constant", "edge", "reflect", "wrap"] = "constant"

    def takes(self, name: str) -> bool:
        return self.mode == "constant"

    def run(self, data: Array, pads: Array, value: Array | None = None) -> Array:
        widths = np.reshape(integers(pads, 2 * data.ndim), (2, -1)).T
        crops = np.maximum(-widths, 0)
        kept = tuple(slice(first, -last or None) for first, last in crops)
        if value is None:
            return np.pad(data[kept], widths + crops, self.mode)
        padded = np.pad(data, widths + crops, constant_values=value.reshape(()))
        return padded[kept]  # cropped last, since a crop may extend into the padding of the other end


@operator("_onnx_keep")
class Keep(Operator):
    """Returns its first input. The others are inputs of an imported model that nothing else in it reads."""

    def infer_dtype(self, *data: Type) -> DType | list[DType]:
        return super().infer_dtype(data[0])

    def infer(self, *data: Type) -> Shape:
        return data[0].shape

    def run(self, *data: Array) -> Array:
        return data[0]
