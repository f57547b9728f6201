"""Operators that enlarge a tensor by repeating its elements."""

from __future__ import annotations

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import Array, Shape, Type, normalize_axes, normalize_axis, replace_dims, static, unify
from symbols.core.errors import ShapeError, require
from symbols.core.registry import Operator, operator


class Broadcasting(Operator):
    """Base class. Expands the first input's axes of size 1 to the `target` shape."""

    def target(self, *shapes: Shape) -> Shape:
        raise NotImplementedError

    def infer(self, data: Type, *others: Type) -> Shape:
        target = self.target(data.shape, *(each.shape for each in others))
        try:
            for dim, wanted in zip(data.shape, target[len(target) - data.ndim :], strict=True):
                if wanted == 1 or (isinstance(dim, int) and dim != 1):  # any other unknown size may be 1
                    unify(dim, wanted)
        except ValueError:
            raise ShapeError(f"shape {data.shape} cannot be broadcast to {target}") from None
        return target

    def expand(self, data: Array, *others: Array) -> Array:
        return np.broadcast_to(data, static(self.target(data.shape, *(each.shape for each in others))))


class _ByAttributes(Broadcasting):
    def run(self, data: Array) -> Array:
        return self.expand(data)


@operator("broadcast_to")
class BroadcastTo(_ByAttributes):
    """Broadcasts to a shape of the same rank, in which 0 keeps a size."""

    shape: Ints = ()

    def target(self, *shapes: Shape) -> Shape:
        return tuple(size or dim for size, dim in zip(self.shape, shapes[0]))

    def infer(self, data: Type, *others: Type) -> Shape:
        data.expect(*[None] * len(self.shape))
        return super().infer(data)


@operator("_npi_broadcast_to", "_np_broadcast_to")
class NumpyBroadcastTo(_ByAttributes):
    """Broadcasts as NumPy does, to a shape in which -2 keeps a size."""

    shape: Ints = ()

    def target(self, *shapes: Shape) -> Shape:
        aligned = dict(enumerate(shapes[0], start=len(self.shape) - len(shapes[0])))
        return tuple(aligned.get(axis, size) if size == -2 else size for axis, size in enumerate(self.shape))


@operator("broadcast_axis", "broadcast_axes")
class BroadcastAxis(_ByAttributes):
    """Broadcasts the given axes to the given sizes."""

    axis: Ints = ()
    size: Ints = ()

    def validate(self) -> None:
        require(len(self.axis) == len(self.size), "axis and size must have the same length")

    def target(self, *shapes: Shape) -> Shape:
        return replace_dims(shapes[0], dict(zip(normalize_axes(self.axis, len(shapes[0])), self.size)))


@operator("broadcast_like", "_npx_broadcast_like")
class BroadcastLike(Broadcasting):
    """Broadcasts `lhs` to the shape of `rhs`, or some of its axes to the sizes of some of those of `rhs`."""

    shape_inputs = ("rhs",)
    any_dtype = ("rhs",)

    lhs_axes: Ints | None = None
    rhs_axes: Ints | None = None

    def target(self, *shapes: Shape) -> Shape:
        lhs, rhs = shapes
        if self.lhs_axes is None or self.rhs_axes is None:
            require(len(lhs) == len(rhs), "without axes, both inputs must have the same rank")
            return rhs
        require(len(self.lhs_axes) == len(self.rhs_axes), "lhs_axes and rhs_axes must have the same length")
        sizes = (rhs[normalize_axis(axis, len(rhs))] for axis in self.rhs_axes)
        return replace_dims(lhs, dict(zip(normalize_axes(self.lhs_axes, len(lhs)), sizes)))

    def run(self, lhs: Array, rhs: Array) -> Array:
        return self.expand(lhs, rhs)


@operator("tile", "_npi_tile")
class Tile(Operator):
    """Repeats the whole tensor along each axis. The shorter of its shape and `reps` is padded with leading ones."""

    reps: Ints

    def validate(self) -> None:
        require(min(self.reps, default=0) >= 0, "reps cannot be negative")

    def aligned(self, shape: Shape) -> tuple[Shape, Ints]:
        extra = len(self.reps) - len(shape)
        return (1,) * extra + shape, (1,) * -extra + self.reps

    def infer(self, data: Type) -> Shape:
        return tuple(dim * count for dim, count in zip(*self.aligned(data.shape)))

    def run(self, data: Array) -> Array:
        return np.tile(data, self.reps)


@operator("repeat", "_np_repeat")
class Repeat(Operator):
    """Repeats each element along an axis or, if that is None, of the flattened tensor."""

    repeats: int
    axis: int | None = None

    def validate(self) -> None:
        require(self.repeats >= 0, "repeats cannot be negative")

    def infer(self, data: Type) -> Shape:
        if self.axis is None:
            return (data.size * self.repeats,)
        axis = normalize_axis(self.axis, data.ndim)
        return replace_dims(data.shape, {axis: data.shape[axis] * self.repeats})

    def run(self, data: Array) -> Array:
        return data.repeat(self.repeats, self.axis)
