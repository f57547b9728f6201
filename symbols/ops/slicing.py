"""Operators that read or write slices of a tensor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from symbols.core.attrs import Ints
from symbols.core.dims import Array, Dim, Shape, Size, SizeT, Type, normalize_axes, normalize_axis, replace_dims
from symbols.core.errors import ShapeError, require
from symbols.core.registry import Operator, operator
from symbols.ops.binary import as_element

Bounds: TypeAlias = tuple[int | None, ...]
Window: TypeAlias = Mapping[int, slice]
"""A Python slice for each axis that is sliced."""


def is_whole(part: slice) -> bool:
    return part.start in (None, 0) and part.stop is None and part.step in (None, 1)


def _index(window: Window, data: Array) -> tuple[slice, ...]:
    return tuple(window.get(axis, slice(None)) for axis in range(data.ndim))


def _require_within(end: Dim, dim: Dim, axis: int) -> None:
    if isinstance(end, int) and isinstance(dim, int) and end > dim:
        raise ShapeError(f"axis {axis} has size {dim}, but must have at least {end}")


class Slicing(Operator):
    """Takes a window of the first input, which may depend on the shapes of all inputs."""

    def window(self, *shapes: Sequence[SizeT]) -> Window:
        """The slices to take, given the shape of each input."""
        raise NotImplementedError

    def cut(self, data: Array, *others: Array) -> Array:
        return data[_index(self.window(data.shape, *(each.shape for each in others)), data)]


class Strided(Operator):
    """An operator with a begin, an end and a step for each of the leading axes."""

    begin: Bounds
    end: Bounds
    step: Bounds = ()

    def validate(self) -> None:
        require(len(self.begin) == len(self.end), "begin and end must have the same length")
        require(len(self.step) == len(self.begin) or not any(self.step), "step must be empty, or as long as begin")
        require(0 not in self.step, "a step cannot be 0")

    def window(self, *shapes: Sequence[SizeT]) -> Window:
        require(len(self.begin) <= len(shapes[0]), f"begin is longer than the {len(shapes[0])} axes of the data")
        steps = self.step if any(self.step) else [None] * len(self.begin)
        return dict(enumerate(map(slice, self.begin, self.end, steps)))

    def window_shape(self, data: Type) -> Shape:
        window = self.window(data.shape)
        return replace_dims(data.shape, {axis: self._length(part, data.shape[axis]) for axis, part in window.items()})

    def _length(self, part: slice, dim: Dim) -> Dim:
        if isinstance(dim, int):
            return len(range(dim)[part])
        if is_whole(part) or part == slice(None, None, -1):
            return dim
        # Bounds are clipped to the axis, so the length is only certain for a single index, and only outside NumPy
        # mode, where a slice cannot be empty.
        start = part.start or 0
        is_one_index = part.step in (None, 1) and part.stop == (start + 1 or None)
        return 1 if is_one_index and not self.numpy_shapes else Size()


@operator("slice", "crop", "_npi_slice", "_npx_slice", "_sparse_slice")
class Slice(Strided, Slicing):
    """Slices the leading axes as Python does, with open ends and steps of either sign."""

    def infer(self, data: Type) -> Shape:
        return self.window_shape(data)

    def run(self, data: Array) -> Array:
        return self.cut(data)


@operator("_slice_assign", "_crop_assign", "_npi_slice_assign")
class SliceAssign(Strided):
    """A copy of `lhs` with `rhs` in place of a slice."""

    def infer(self, lhs: Type, rhs: Type) -> Shape:
        rhs.expect(*self.window_shape(lhs))
        return lhs.shape

    def run(self, lhs: Array, rhs: Array) -> Array:
        out = lhs.copy()
        out[_index(self.window(lhs.shape), lhs)] = rhs
        return out


@operator("_slice_assign_scalar", "_crop_assign_scalar", "_npi_slice_assign_scalar")
class SliceAssignScalar(Strided):
    """A copy of `data` with a slice set to one number."""

    scalar: float = 0

    def infer(self, data: Type) -> Shape:
        self.window(data.shape)
        return data.shape

    def run(self, data: Array) -> Array:
        out = data.copy()
        out[_index(self.window(data.shape), data)] = as_element(self.scalar, data.dtype)
        return out


@operator("slice_axis")
class SliceAxis(Slicing):
    """Slices one axis. The bounds must lie within it."""

    axis: int
    begin: int
    end: int | None

    def window(self, *shapes: Sequence[SizeT]) -> Window:
        return {normalize_axis(self.axis, len(shapes[0])): slice(self.begin, self.end)}

    def infer(self, data: Type) -> Shape:
        axis = normalize_axis(self.axis, data.ndim)
        dim, end = data.shape[axis], self.end or 0
        _require_within(max(abs(self.begin), abs(end)), dim, axis)
        # Each bound counts from the start or from the end; where both count from one side, the size drops out.
        length: Dim = end - self.begin
        if (self.end is None or end < 0) != (self.begin < 0):
            length = length - dim if self.begin < 0 else length + dim
        return replace_dims(data.shape, {axis: length})

    def run(self, data: Array) -> Array:
        return self.cut(data)


@operator("slice_like")
class SliceLike(Slicing):
    """Cuts the given axes, or all, to the sizes that `shape_like` has there."""

    shape_inputs = ("shape_like",)
    any_dtype = ("shape_like",)

    axes: Ints = ()

    def window(self, *shapes: Sequence[SizeT]) -> Window:
        data, like = shapes
        require(self.axes or len(data) == len(like), "without axes, both inputs must have the same rank")
        axes = normalize_axes(self.axes, len(data)) or range(len(data))
        return {axis: slice(like[normalize_axis(axis, len(like))]) for axis in axes}

    def infer(self, data: Type, shape_like: Type) -> Shape:
        sizes = {axis: part.stop for axis, part in self.window(data.shape, shape_like.shape).items()}
        for axis, size in sizes.items():
            _require_within(size, data.shape[axis], axis)
        return replace_dims(data.shape, sizes)

    def run(self, data: Array, shape_like: Array) -> Array:
        return self.cut(data, shape_like)


@operator("Crop")
class Crop(Slicing):
    """Crops images to `h_w`, or to the height and width of a second input, at an offset or in the centre."""

    offset: Ints = (0, 0)
    h_w: Ints = (0, 0)
    center_crop: bool = False

    def validate(self) -> None:
        require(len(self.offset) == len(self.h_w) == 2, "offset and h_w must each hold two numbers")
        require(min(self.offset) >= 0, "offset cannot be negative")

    def _extent(self, shapes: Sequence[Sequence[SizeT]]) -> dict[int, SizeT | int]:
        sizes: Sequence[SizeT | int] = shapes[1][2:] if len(shapes) > 1 else self.h_w
        return dict(enumerate(sizes, start=2))

    def window(self, *shapes: Sequence[SizeT]) -> Window:
        window = {}
        for (axis, size), offset in zip(self._extent(shapes).items(), self.offset):
            start = (shapes[0][axis] - size) // 2 if self.center_crop else offset
            window[axis] = slice(start, size if start == 0 else start + size)
        return window

    def infer(self, *data: Type) -> Shape:
        require(
            len(data) == 2 or (len(data) == 1 and min(self.h_w) > 0),
            "the crop size must be given by h_w or by a second input",
        )
        shapes = [each.expect(None, None, None, None) for each in data]
        for (axis, size), offset in zip(self._extent(shapes).items(), self.offset):
            _require_within(size if self.center_crop else size + offset, shapes[0][axis], axis)
        return replace_dims(shapes[0], self._extent(shapes))

    def run(self, *data: Array) -> Array:
        return self.cut(*data)
