"""Operators that change a tensor's shape or the order of its axes, and those that report its shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import (
    INT64,
    Array,
    Dim,
    DType,
    Shape,
    Size,
    SizeT,
    Type,
    normalize_axes,
    normalize_axis,
    product,
    unify,
)
from symbols.core.errors import ShapeError, require
from symbols.core.registry import Operator, operator


def fit_shape(source: Shape, target: Sequence[Dim]) -> Shape:
    """Infer the -1 in `target`. If there is none, unify its number of elements with that of `source`."""
    problem = ShapeError(f"shape {source} cannot be reshaped to {tuple(target)}")
    # Unknown sizes that occur on both sides cancel.
    had, wanted = list(source), []
    for dim in target:
        if isinstance(dim, Size) and dim in had:
            had.remove(dim)
        elif dim != -1:
            wanted.append(dim)
    total, part = product(had), product(wanted)
    if -1 in target:
        if part == 0 or (isinstance(total, int) and isinstance(part, int) and total % part):
            raise problem
        return tuple(total // part if dim == -1 else dim for dim in target)
    try:
        unify(total, part)
    except ShapeError:
        raise problem from None
    return tuple(target)


def _split(whole: SizeT, parts: Ints) -> list[SizeT | int]:
    """Split a size into two factors, one of which may be given as -1."""
    require(len(parts) == 2 and all(part > 0 or part == -1 for part in parts), f"{parts} cannot split an axis in two")
    require(max(parts) > 0, "only one part of a split axis can be -1")
    sizes: list[SizeT | int] = [whole // max(parts) if part == -1 else part for part in parts]
    if isinstance(whole, int) and sizes[0] * sizes[1] != whole:
        raise ShapeError(f"size {whole} cannot be split into {parts}")
    return sizes


class Reshaping(Operator):
    """Base class. Some numbers in the target shape are special codes, which `meanings` lists."""

    copies_values = True
    meanings: ClassVar[dict[int, str]] = {}

    def codes(self) -> Ints:
        raise NotImplementedError

    def target(self, shape: Sequence[SizeT]) -> list[SizeT | int]:
        """The new shape, in which a -1 is not yet resolved."""
        direction = -1 if self.attributes().get("reverse") else 1
        codes, left = list(self.codes()[::direction]), list(shape[::direction])
        sizes: list[SizeT | int] = []
        while codes:
            code = codes.pop(0)
            meaning = self.meanings.get(code, "size")
            count = {"rest": len(left), "merge": 2}.get(meaning, 1)
            taken, left = left[:count], left[count:]
            if meaning == "size":
                require(code >= -1, f"{code} in the target shape is neither a size nor a special code")
                sizes.append(code)
            elif len(taken) < count:
                raise ShapeError(f"the target shape {self.codes()} needs more than the input's {len(shape)} axes")
            elif meaning == "merge":
                sizes.append(taken[0] * taken[1])
            elif meaning == "split":
                sizes += _split(taken[0], tuple(codes[:2]))
                del codes[:2]
            elif meaning != "drop":
                sizes += taken
            elif isinstance(taken[0], Dim):
                unify(taken[0], 1)
        require(sizes.count(-1) < 2, f"the target shape {self.codes()} has more than one -1")
        return sizes[::direction]

    def infer(self, data: Type) -> Shape:
        return fit_shape(data.shape, self.target(data.shape))

    def run(self, data: Array) -> Array:
        return data.reshape(self.target(data.shape))


@operator("Reshape", "reshape")
class Reshape(Reshaping):
    """Reshapes. 0 keeps a size, -1 infers one, -2 keeps the rest, -3 merges two, and -4 splits one into the next two.

    With `reverse`, both shapes are read from the right. In the older `target_shape`, it is 0 that infers a size.
    """

    meanings: ClassVar = {0: "keep", -2: "rest", -3: "merge", -4: "split"}

    shape: Ints = ()
    reverse: bool = False
    target_shape: Ints = ()
    keep_highest: bool = False

    def validate(self) -> None:
        require(self.shape or self.target_shape or self.numpy_shapes, "attribute 'shape' is missing")

    def codes(self) -> Ints:
        older = tuple(size or -1 for size in self.target_shape)
        return self.shape or ((0, *older[1:]) if self.keep_highest else older)


@operator("_np_reshape")
class NumpyReshape(Reshaping):
    """Reshapes as NumPy does, in C order."""

    newshape: Ints
    order: Literal["C"] = "C"

    def codes(self) -> Ints:
        return self.newshape


@operator("_npx_reshape", "_npi_reshape")
class ExtendedReshape(NumpyReshape):
    """Reshapes. -1 infers a size, -2 keeps one, -3 drops a 1, -4 keeps the rest, -5 merges two, and -6 splits one."""

    meanings: ClassVar = {-2: "keep", -3: "drop", -4: "rest", -5: "merge", -6: "split"}

    reverse: bool = False


@operator("reshape_like", "_npx_reshape_like")
class ReshapeLike(Operator):
    """Gives `lhs` the shape of `rhs`, or puts a range of the axes of `rhs` in place of a range of its own."""

    shape_inputs = ("rhs",)
    any_dtype = ("rhs",)

    lhs_begin: int | None = None
    lhs_end: int | None = None
    rhs_begin: int | None = None
    rhs_end: int | None = None

    def target(self, lhs: Sequence[SizeT], rhs: Sequence[SizeT]) -> list[SizeT]:
        sizes = list(lhs)
        sizes[self.lhs_begin : self.lhs_end] = rhs[self.rhs_begin : self.rhs_end]
        return sizes

    def infer(self, lhs: Type, rhs: Type) -> Shape:
        return fit_shape(lhs.shape, self.target(lhs.shape, rhs.shape))

    def run(self, lhs: Array, rhs: Array) -> Array:
        return lhs.reshape(self.target(lhs.shape, rhs.shape))


@operator("Flatten", "flatten", "_npx_batch_flatten")
class Flatten(Operator):
    """Merges all axes but the first."""

    def infer(self, data: Type) -> Shape:
        require(data.ndim, "data must have at least one axis")
        return data.shape[0], product(data.shape[1:])

    def run(self, data: Array) -> Array:
        return data.reshape(len(data), np.prod(data.shape[1:], dtype=int))


@operator("expand_dims", "_npi_expand_dims")
class ExpandDims(Operator):
    """Inserts an axis of size 1."""

    axis: int

    def infer(self, data: Type) -> Shape:
        axis = normalize_axis(self.axis, data.ndim + 1)
        return *data.shape[:axis], 1, *data.shape[axis:]

    def run(self, data: Array) -> Array:
        return np.expand_dims(data, self.axis)


@operator("_np_squeeze", "_npi_squeeze")
class NumpySqueeze(Operator):
    """Removes the given axes of size 1, or all of them. A dynamic axis is assumed not to be 1."""

    emptied: ClassVar[Ints] = ()
    """The shape when no axis is left."""

    axis: Ints | None = None

    def axes(self, shape: Shape) -> Ints:
        if self.axis is None:
            return tuple(axis for axis, dim in enumerate(shape) if dim == 1)
        return normalize_axes(self.axis, len(shape)) if shape else ()

    def infer(self, data: Type) -> Shape:
        axes = self.axes(data.shape)
        shape = data.expect(*(1 if axis in axes else None for axis in range(data.ndim)))
        return tuple(dim for axis, dim in enumerate(shape) if axis not in axes) or self.emptied

    def run(self, data: Array) -> Array:
        out = data.squeeze(self.axes(data.shape))
        return out.reshape(out.shape or self.emptied)


@operator("squeeze")
class Squeeze(NumpySqueeze):
    """Removes the given axes of size 1, or all, but keeps at least one. A dynamic axis is assumed not to be 1."""

    emptied = (1,)


class Permutation(Operator):
    def order(self, ndim: int) -> Sequence[int]:
        """For each axis of the result, the axis of the input that it was."""
        raise NotImplementedError

    def infer(self, data: Type) -> Shape:
        return tuple(data.shape[axis] for axis in self.order(data.ndim))

    def run(self, data: Array) -> Array:
        return data.transpose(self.order(data.ndim))


@operator("transpose", "_np_transpose", "_npi_transpose")
class Transpose(Permutation):
    """Puts the axes in the given order, or else in reverse."""

    axes: Ints = ()

    def order(self, ndim: int) -> Sequence[int]:
        return normalize_axes(self.axes, ndim) or range(ndim)[::-1]

    def infer(self, data: Type) -> Shape:
        if self.axes:
            data.expect(*[None] * len(self.axes))
        return super().infer(data)


@operator("SwapAxis", "swapaxes", "_npi_swapaxes")
class SwapAxis(Permutation):
    """Exchanges two axes."""

    dim1: int = 0
    dim2: int = 0

    def order(self, ndim: int) -> Sequence[int]:
        first, second = normalize_axis(self.dim1, ndim), normalize_axis(self.dim2, ndim)
        return [{first: second, second: first}.get(axis, axis) for axis in range(ndim)]


@operator("_np_moveaxis", "_npi_moveaxis")
class MoveAxis(Permutation):
    """Moves some axes to new places; the others keep their order."""

    source: Ints
    destination: Ints

    def validate(self) -> None:
        require(len(self.source) == len(self.destination), "source and destination must have the same length")

    def order(self, ndim: int) -> Sequence[int]:
        moved = dict(zip(normalize_axes(self.destination, ndim), normalize_axes(self.source, ndim)))
        others = (axis for axis in range(ndim) if axis not in moved.values())
        return [moved[place] if place in moved else next(others) for place in range(ndim)]


class _Blocks(Operator):
    block_size: int

    def validate(self) -> None:
        require(self.block_size > 0, "block_size must be positive")


@operator("depth_to_space")
class DepthToSpace(_Blocks):
    """Spreads channels over square blocks of pixels. The place in the block varies slowest along the channels."""

    def infer(self, data: Type) -> Shape:
        batch, channels, height, width = data.expect(None, None, None, None)
        depth, _ = _split(channels, (-1, self.block_size**2))
        return batch, depth, height * self.block_size, width * self.block_size

    def run(self, data: Array) -> Array:
        (batch, channels, height, width), block = data.shape, self.block_size
        blocks = data.reshape(batch, block, block, channels // block**2, height, width)
        return blocks.transpose(0, 3, 4, 1, 5, 2).reshape(batch, channels // block**2, height * block, width * block)


@operator("space_to_depth")
class SpaceToDepth(_Blocks):
    """Gathers square blocks of pixels into channels: the inverse of depth_to_space."""

    def infer(self, data: Type) -> Shape:
        batch, channels, *extent = data.expect(None, None, None, None)
        return batch, channels * self.block_size**2, *(_split(dim, (-1, self.block_size))[0] for dim in extent)

    def run(self, data: Array) -> Array:
        (batch, channels, height, width), block = data.shape, self.block_size
        blocks = data.reshape(batch, channels, height // block, block, width // block, block)
        return blocks.transpose(0, 3, 5, 1, 2, 4).reshape(batch, channels * block**2, height // block, width // block)


class _Measure(Operator):
    shape_inputs = ("data",)

    def infer_dtype(self, data: Type) -> DType:
        return INT64


@operator("shape_array", "_npx_shape_array")
class ShapeArray(_Measure):
    """The shape, as a vector of int64."""

    def infer(self, data: Type) -> Shape:
        return (data.ndim,)

    def run(self, data: Array) -> Array:
        return np.array(data.shape)


@operator("size_array")
class SizeArray(_Measure):
    """The number of elements, as a vector of one int64."""

    def infer(self, data: Type) -> Shape:
        return (1,)

    def run(self, data: Array) -> Array:
        return np.array([data.size])
