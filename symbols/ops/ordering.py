"""Operators that reorder elements. All sorts are stable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeVar

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import FLOAT32, Array, DType, Shape, Type, normalize_axes, normalize_axis, replace_dims
from symbols.core.errors import ShapeError, require
from symbols.core.registry import Composer, Composite, Operator, TensorLike, operator

T = TypeVar("T")


@operator("reverse", "flip", "_npi_flip")
class Reverse(Operator):
    """Reverses the given axes, or all if there are none."""

    axis: Ints

    def axes(self, ndim: int) -> Ints:
        return normalize_axes(self.axis, ndim) or tuple(range(ndim))

    def infer(self, data: Type) -> Shape:
        self.axes(data.ndim)
        return data.shape

    def run(self, data: Array) -> Array:
        return np.flip(data, self.axes(data.ndim))


@operator("_npi_rot90")
class Rotate90(Composite):
    """Rotates by `k` quarter turns, from the first of two axes towards the second."""

    k: int = 1
    axes: Ints

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        require(len(self.axes) == 2, "attribute 'axes' must name two axes")
        first, second = normalize_axes(self.axes, data.ndim)
        if reversed_axes := [(), (second,), (first, second), (first,)][self.k % 4]:
            data = F.reverse(data, axis=reversed_axes)
        return F.SwapAxis(data, dim1=first, dim2=second) if self.k % 2 else data


@operator("_np_roll", "_npi_roll")
class Roll(Operator):
    """Shifts elements cyclically along `axis`, or in the flattened tensor. Of repeated axes, the last one applies."""

    shift: Ints
    axis: Ints | None = None

    def validate(self) -> None:
        require(len(self.shift) in (1, len(self.axis or (0,))), "there must be one shift, or one for each axis")

    def shifts(self, ndim: int) -> dict[int, int]:
        axes = [normalize_axis(axis, ndim) for axis in self.axis or ()]
        return dict(zip(axes, self.shift * len(axes)))

    def infer(self, data: Type) -> Shape:
        self.shifts(data.ndim)
        return data.shape

    def run(self, data: Array) -> Array:
        if self.axis is None:
            return np.roll(data, self.shift[0])
        for axis, shift in self.shifts(data.ndim).items():
            data = np.roll(data, shift, axis)
        return data


@operator("topk", "_npx_topk")
class TopK(Operator):
    """The `k` largest or smallest elements along an axis, or of the flattened tensor; all of them if `k` is 0.

    It returns their values, their indices, both, or a mask. Equal elements keep their order.
    """

    axis: int | None = -1
    k: int = 1
    ret_typ: Literal["both", "indices", "mask", "value"] = "indices"
    is_ascend: bool = False
    dtype: DType = FLOAT32

    def output_count(self) -> int:
        return 2 if self.ret_typ == "both" else 1

    def output_names(self) -> Sequence[str]:
        return ["output0"] if self.ret_typ == "value" else super().output_names()

    def returned(self, values: T, indices: T) -> list[T]:
        return {"both": [values, indices], "indices": [indices]}.get(self.ret_typ, [values])

    def infer_dtype(self, data: Type) -> list[DType]:
        return self.returned(data.default_dtype(FLOAT32), self.dtype)

    def infer(self, data: Type) -> list[Shape]:
        shape = (data.size,) if self.axis is None else data.shape
        axis = normalize_axis(self.axis or 0, len(shape))
        if isinstance(size := shape[axis], int) and self.k > size:
            raise ShapeError(f"k is {self.k}, but there are only {size} elements to choose from")
        shape = replace_dims(shape, {axis: self.k}) if self.k > 0 else shape
        return [data.shape] if self.ret_typ == "mask" else self.returned(shape, shape)

    def run(self, data: Array) -> list[Array]:
        axis = self.axis or 0
        rows = np.moveaxis(data.ravel() if self.axis is None else data, axis, -1)
        keys = rows if self.is_ascend else -rows if rows.dtype.kind == "f" else ~rows
        indices = keys.argsort(kind="stable")[..., : self.k if self.k > 0 else None]
        if self.ret_typ == "mask":
            mask = np.zeros(rows.shape, rows.dtype)
            np.put_along_axis(mask, indices, 1, -1)
            return [np.moveaxis(mask, -1, axis).reshape(data.shape)]
        return [np.moveaxis(each, -1, axis) for each in self.returned(np.take_along_axis(rows, indices, -1), indices)]


@operator("sort", "_npi_sort")
class Sort(Composite):
    """Sorts along an axis or, if that is None, the flattened tensor."""

    axis: int | None = -1
    is_ascend: bool = True

    def output_names(self) -> Sequence[str]:
        return ["output0"]

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        return F.topk(data, k=0, ret_typ="value", **self.attributes())


@operator("argsort", "_npi_argsort")
class ArgSort(Composite):
    """The indices that sort along an axis, or the flattened tensor. Equal elements keep their order."""

    axis: int | None = -1
    is_ascend: bool = True
    dtype: DType = FLOAT32

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        return F.topk(data, k=0, **self.attributes())
