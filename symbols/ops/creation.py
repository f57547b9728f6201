"""Operators that create a tensor from their attributes, or from the shape of another tensor."""

from __future__ import annotations

import math
from typing import ClassVar, Self

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Array,
    DType,
    Shape,
    Size,
    Type,
    Undetermined,
    normalize_axis,
    static,
)
from symbols.core.errors import require
from symbols.core.registry import Composer, Composite, Operator, TensorLike, lookup, operator, variant
from symbols.ops.binary import as_element


class Filled(Operator):
    """A tensor filled with one number. A size of 0, or of -1 in NumPy mode, is inferred from the use of the result."""

    number: ClassVar[float]

    shape: Ints = ()
    dtype: DType | None = FLOAT32

    def content(self) -> float:
        return self.number

    def _is_unknown(self, size: int) -> bool:
        return size == -1 or (size == 0 and not self.numpy_shapes)

    def needs_inferred_shape(self) -> bool:
        return any(map(self._is_unknown, self.shape)) or not (self.shape or self.numpy_shapes)

    def with_shape(self, shape: Shape) -> Self:
        return self.replace(shape=shape, numpy_shapes=True)  # so that a size of 0 now means empty

    def infer(self) -> Shape:
        if self.needs_inferred_shape() and not self.shape:
            raise Undetermined("attribute 'shape' is missing, and the shape cannot be inferred")
        return tuple(Size() if self._is_unknown(size) else size for size in self.shape)

    def run(self) -> Array:
        shape = static(self.infer())
        return np.full(shape, as_element(self.content(), self.dtype or FLOAT32))


variant(Filled, "_zeros", "_npi_zeros", "_zeros_without_dtype", number=0)
variant(Filled, "_ones", "_npi_ones", number=1)


@operator("_full", "_npi_full")
class Full(Filled):
    """A tensor filled with `value`. A size of 0, or of -1 in NumPy mode, is inferred from the use of the result."""

    value: float

    def content(self) -> float:
        return self.value


class FilledLike(Operator):
    """A tensor with the shape and type of `data`, filled with one number."""

    shape_inputs = ("data",)
    unused_attributes = ("dtype",)  # libraries pass it, and MXNet ignores it
    number: ClassVar[float]

    def content(self) -> float:
        return self.number

    def infer(self, data: Type) -> Shape:
        return data.shape

    def run(self, data: Array) -> Array:
        return np.full(data.shape, as_element(self.content(), self.attributes().get("dtype") or data.dtype))


variant(FilledLike, "zeros_like", "_sparse_zeros_like", "_np_zeros_like", number=0)
variant(FilledLike, "ones_like", "_np_ones_like", number=1)


@operator("_npi_full_like")
class FullLike(FilledLike):
    """A tensor with the shape of `data`, filled with `fill_value`."""

    fill_value: float
    dtype: DType | None = None

    def content(self) -> float:
        return self.fill_value


@operator("_eye")
class Eye(Operator):
    """A matrix of `N` rows and `M` columns with ones on diagonal `k`. It is square if `M` is 0."""

    N: int
    M: int | None = 0
    k: int = 0
    dtype: DType = FLOAT32

    def columns(self) -> int:
        return self.M or self.N

    def infer(self) -> Shape:
        return self.N, self.columns()

    def run(self) -> Array:
        return np.eye(self.N, self.columns(), self.k, self.dtype)


@operator("_npi_eye")
class NumpyEye(Eye):
    """A matrix of `N` rows and `M` columns with ones on diagonal `k`. It is square if `M` is None."""

    M: int | None = None

    def columns(self) -> int:
        return self.N if self.M is None else self.M


@operator("_npi_identity")
class IdentityMatrix(Composite):
    """The identity matrix."""

    shape: Ints = ()
    dtype: DType = FLOAT32

    def compose(self, F: Composer) -> TensorLike:
        require(len(self.shape) == 2 and self.shape[0] == self.shape[1], "attribute 'shape' must be that of a square")
        return F._npi_eye(N=self.shape[0])


class Progression(Operator):
    """Evenly spaced numbers, each repeated `repeat` times."""

    def terms(self, dtype: DType) -> tuple[Array, Array, int]:
        """The start and the step, in the type that is used for the computation, and the repeat count."""
        values = self.attributes()
        # MXNet casts these to the result's type first, so an integer range with a step of 1.5 has a step of 1.
        start, step = (as_element(values[name], dtype) for name in ("start", "step"))
        working = np.promote_types(dtype, FLOAT32) if dtype.kind == "f" else INT64
        return start.astype(working), step.astype(working), values["repeat"]

    def generate(self, shape: Shape, dtype: DType) -> Array:
        start, step, repeat = self.terms(dtype)
        sizes = static(shape)
        return (start + (np.arange(math.prod(sizes)) // repeat).astype(step.dtype) * step).reshape(sizes)


@operator("_arange", "_npi_arange")
class Arange(Progression):
    """The numbers from `start` to `stop` (exclusive). With `infer_range`, the length is inferred from later nodes."""

    is_range = True
    _inferred = None

    start: float
    stop: float | None = None
    step: float = 1
    repeat: int = 1
    infer_range: bool = False
    dtype: DType = FLOAT32

    def validate(self) -> None:
        require(self.step != 0 and self.repeat > 0, "step cannot be 0, and repeat must be positive")
        if self.stop is None and not self.infer_range:
            self.start, self.stop = 0, self.start
        require(math.isfinite(((self.stop or 0) - self.start) / self.step), "the range must be finite")

    def needs_inferred_shape(self) -> bool:
        return self.stop is None and self._inferred is None

    def with_shape(self, shape: Shape) -> Self:
        return self.replace(_inferred=shape)

    def infer(self) -> Shape:
        if self.stop is None:
            return self._inferred or (Size(),)
        return (max(math.ceil((self.stop - self.start) / self.step), 0) * self.repeat,)

    def run(self) -> Array:
        return self.generate(self.infer(), self.dtype)


@operator("_linspace", "_npi_linspace")
class Linspace(Progression):
    """`num` evenly spaced numbers from `start` to `stop`, which is the last of them if `endpoint` is set."""

    unused_attributes = ("step", "repeat", "infer_range")  # MXNet documents those of `arange` for it

    start: float
    stop: float
    num: int
    endpoint: bool = True
    dtype: DType = FLOAT32

    def terms(self, dtype: DType) -> tuple[Array, Array, int]:
        steps = max(self.num - self.endpoint, 1)
        return np.array(self.start, FLOAT64), np.array((self.stop - self.start) / steps), 1

    def infer(self) -> Shape:
        return (self.num,)

    def run(self) -> Array:
        return self.generate(self.infer(), self.dtype)


@operator("_contrib_arange_like", "_npx_arange_like")
class ArangeLike(Progression):
    """Evenly spaced numbers in the shape of `data`, or as a vector as long as one of its axes."""

    shape_inputs = ("data",)
    is_range = True
    start: float = 0
    step: float = 1
    repeat: int = 1
    axis: int | None = None

    def validate(self) -> None:
        require(self.repeat > 0, "repeat must be positive")

    def infer(self, data: Type) -> Shape:
        return data.shape if self.axis is None else (data.shape[normalize_axis(self.axis, data.ndim)],)

    def run(self, data: Array) -> Array:
        return self.generate(self.infer(Type(data.shape)), data.dtype)


@operator("_npi_logspace")
class Logspace(Composite):
    """`base` to the power of each number of a `linspace`."""

    start: float
    stop: float
    num: int
    endpoint: bool = True
    base: float = 10
    dtype: DType = FLOAT32

    def compose(self, F: Composer) -> TensorLike:
        exponents = F._linspace(start=self.start, stop=self.stop, num=self.num, endpoint=self.endpoint, dtype=FLOAT64)
        return F.Cast(F._rpower_scalar(exponents, scalar=self.base), dtype=self.dtype)


@operator("_npi_indices")
class Indices(Composite):
    """The coordinates of each position of a grid, stacked along a new first axis."""

    dimensions: Ints
    dtype: DType = INT32

    def compose(self, F: Composer) -> TensorLike:
        if not self.dimensions:
            return F._arange(start=0)
        grid = F(lookup("_zeros")().with_shape(self.dimensions))
        coordinates = F._np_moveaxis(F._contrib_index_array(grid), source=(-1,), destination=(0,))
        return F.Cast(coordinates, dtype=self.dtype)
