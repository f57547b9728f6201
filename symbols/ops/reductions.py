"""Reductions over axes, and running sums."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, Array, DType, Shape, Type, normalize_axis, static
from symbols.core.errors import ShapeError, UnsupportedError, require
from symbols.core.registry import Composer, Composite, Operator, Results, TensorLike, operator, variant
from symbols.ops.binary import divide


def _accumulator(x: Array) -> DType:
    """NumPy adds along an outer axis one term at a time, which float32 cannot do accurately for long."""
    return FLOAT64 if x.dtype.kind == "f" else INT64


def _sum(x: Array, axes: Ints) -> Array:
    return np.sum(x, axes, _accumulator(x))


def _count(x: Array, axes: Ints) -> int:
    return math.prod(x.shape[axis] for axis in axes)


_FUNCTIONS: dict[str, Callable[[Array, Ints], Array | np.generic]] = {
    "sum": _sum,
    "mean": lambda x, axes: divide(_sum(x, axes), np.array(_count(x, axes) or 1)),  # 0 if empty
    "prod": lambda x, axes: np.prod(x, axes, _accumulator(x)),
    "nansum": lambda x, axes: np.nansum(x, axes, _accumulator(x)),
    "nanprod": lambda x, axes: np.nanprod(x, axes, _accumulator(x)),
    "square_sum": lambda x, axes: _sum(np.square(x, dtype=_accumulator(x)), axes),
    "max": np.max,
    "min": np.min,
    "all": np.all,
    "any": np.any,
    "argmax": lambda x, axes: np.argmax(x, axes[0] if len(axes) == 1 else None),
    "argmin": lambda x, axes: np.argmin(x, axes[0] if len(axes) == 1 else None),
}
SELECTIONS = ("max", "min", "argmax", "argmin")
"""The functions that pick one of the elements, and so need at least one."""


class Reduction(Operator):
    """Base class. Each subclass declares `axis` and `keepdims` itself, in MXNet's order."""

    function: ClassVar[str] = ""
    is_numpy: ClassVar[bool] = False
    """Whether it belongs to `mx.np`, where a result may have no axis, and `axis=()` means none and not all."""

    if TYPE_CHECKING:
        axis: Ints | int | None = None
        keepdims: bool = False

    def axes(self, ndim: int) -> Ints:
        """The axes to reduce, checked and counted from the front."""
        if self.axis is None or (self.axis == () and not self.is_numpy):
            return tuple(range(ndim))
        axes = tuple(normalize_axis(axis, ndim) for axis in ((self.axis,) if isinstance(self.axis, int) else self.axis))
        require(len(set(axes)) == len(axes), f"axis {self.axis} contains the same axis twice")
        return axes

    def reduced_shape(self, shape: Shape) -> Shape:
        axes = self.axes(len(shape))
        kept = tuple(1 if at in axes else dim for at, dim in enumerate(shape) if self.keepdims or at not in axes)
        return kept if kept or self.is_numpy else (1,)

    def reduce(self, data: Array, axes: Ints) -> Array:
        return np.asarray(_FUNCTIONS[self.function](data, axes))

    def infer(self, data: Type) -> Shape:
        is_empty = any(data.shape[axis] == 0 for axis in self.axes(data.ndim))
        require(not (is_empty and self.function in SELECTIONS), "the maximum or minimum of an empty axis is undefined")
        return self.reduced_shape(data.shape)

    def run(self, data: Array) -> Array:
        return np.reshape(self.reduce(data, self.axes(data.ndim)), static(self.reduced_shape(data.shape)))


class Reduce(Reduction):
    """Reduces the given axes or, with `exclude`, the others. With none given it reduces all, to a shape of (1,)."""

    axis: Ints | None = None
    keepdims: bool = False
    exclude: bool = False

    def axes(self, ndim: int) -> Ints:
        named = super().axes(ndim)
        return tuple(axis for axis in range(ndim) if axis not in named) if self.exclude and self.axis else named


variant(Reduce, "sum", "sum_axis", "_sparse_sum", function="sum", is_sum=True)
variant(Reduce, "mean", "_sparse_mean", function="mean")
variant(Reduce, "max", "max_axis", function="max")
variant(Reduce, "min", "min_axis", function="min")
variant(Reduce, "prod", function="prod")
variant(Reduce, "nansum", function="nansum", is_sum=True)
variant(Reduce, "nanprod", function="nanprod")
variant(Reduce, "_square_sum", function="square_sum", is_sum=True)


class _NumpyReduction(Reduction):
    is_numpy = True

    def validate(self) -> None:
        if self.attributes().get("initial") is not None:
            raise UnsupportedError("attribute 'initial' is not supported here or in MXNet; remove it")


class Accumulate(_NumpyReduction):
    """NumPy's reduction, except that a sum or product keeps an integer type. `initial` is not supported."""

    axis: Ints | None = None
    dtype: DType | None = None
    keepdims: bool = False
    initial: float | None = None

    def infer_dtype(self, data: Type) -> DType:
        given = data.default_dtype(FLOAT32)
        if self.dtype is not None:
            return self.dtype
        if self.function == "mean" and given.kind != "f":
            return FLOAT32
        return INT64 if given == BOOL else given

    def reduce(self, data: Array, axes: Ints) -> Array:
        is_fractional = data.dtype.kind != "f" and self.infer_dtype(Type(dtype=data.dtype)).kind == "f"
        return super().reduce(data.astype(FLOAT64) if is_fractional else data, axes)


class Extreme(_NumpyReduction):
    """The largest or smallest element, as in NumPy. `initial` is not supported."""

    axis: Ints | None = None
    keepdims: bool = False
    initial: float | None = None


class Quantifier(_NumpyReduction):
    """Whether all, or any, of the elements are not zero."""

    axis: Ints | None = None
    keepdims: bool = False

    def infer_dtype(self, data: Type) -> DType:
        return BOOL


variant(Accumulate, "_np_sum", "_npi_sum", function="sum", is_sum=True)
variant(Accumulate, "_np_prod", "_np_product", "_npi_prod", function="prod")
variant(Accumulate, "_npi_mean", function="mean")
variant(Extreme, "_np_max", "_np_amax", "_npi_max", "_npi_amax", function="max")
variant(Extreme, "_np_min", "_np_amin", "_npi_min", "_npi_amin", function="min")
variant(Quantifier, "_np_all", "_npi_all", function="all")
variant(Quantifier, "_np_any", "_np_sometrue", "_npi_any", "_npi_sometrue", function="any")


class Search(Reduction):
    """The index of the first extreme along an axis, or in the flattened array. Only `mx.np` gives it as int64."""

    axis: int | None = None
    keepdims: bool = False

    def infer_dtype(self, data: Type) -> DType:
        return INT64 if self.is_numpy else data.default_dtype(FLOAT32)


for _function in ("argmax", "argmin"):
    variant(Search, _function, function=_function)
    variant(Search, f"_npi_{_function}", function=_function, is_numpy=True)


@operator("argmax_channel")
class ArgmaxChannel(Composite):
    """`argmax` along axis 1."""

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        return F.argmax(data, axis=1)


@operator("moments")
class Moments(Composite):
    """The mean and the variance over the given axes."""

    axes: Ints | None = None
    keepdims: bool = False

    def output_count(self) -> int:
        return 2

    def compose(self, F: Composer, data: TensorLike) -> Results:
        squares = F.square(F.broadcast_sub(data, F.mean(data, axis=self.axes, keepdims=True)))
        return [F.mean(each, axis=self.axes, keepdims=self.keepdims) for each in (data, squares)]


@operator("_npi_average")
class Average(Composite):
    """The weighted mean. `weights` has the shape of `a`, or is a vector along `axis`. `returned` adds their sum."""

    axis: Ints | None = None
    returned: bool = False
    weighted: bool = True

    def takes(self, name: str) -> bool:
        return self.weighted

    def output_count(self) -> int:
        return 1 + self.returned

    def output_names(self) -> Sequence[str]:
        return ["output0", "output1"][: self.output_count()]

    def compose(self, F: Composer, a: TensorLike, weights: TensorLike | None = None) -> Results:
        if weights is None:
            mean = F._npi_mean(a, axis=self.axis, dtype=a.dtype)
            return [mean, F._np_max(F._np_sum(F.ones_like(a), axis=self.axis))] if self.returned else mean
        if weights.ndim == a.ndim:
            products, total = F.elemwise_mul(a, weights), F._np_sum(weights, axis=self.axis)
        else:
            if weights.ndim != 1 or self.axis is None or len(self.axis) != 1:
                raise ShapeError("input 'weights' must have the shape of input 'a', or be a vector along a single axis")
            shape = (-1,) + (1,) * (a.ndim - 1 - normalize_axis(self.axis[0], a.ndim))
            products, total = F.broadcast_mul(a, F.Reshape(weights, shape=shape)), F._np_sum(weights)
        return [F.broadcast_div(F._np_sum(products, axis=self.axis), total), total][: self.output_count()]


class Spread(_NumpyReduction):
    """The variance or the standard deviation. The sum of squares is divided by the count minus `ddof`."""

    axis: Ints | None = None
    dtype: DType | None = None
    ddof: int = 0
    keepdims: bool = False

    def output_names(self) -> Sequence[str]:
        return [self.function]

    def rounds_steps(self, given: DType) -> bool:
        """MXNet keeps the mean and the squares in the input's type, which matters if `dtype` is wider than float16."""
        return given == FLOAT16 and self.dtype is not None and self.dtype != FLOAT16

    def reduce(self, data: Array, axes: Ints) -> Array:
        count = _count(data, axes)
        steps = FLOAT16 if self.rounds_steps(data.dtype) else FLOAT64
        deviations = data - (np.sum(data, axes, FLOAT64, keepdims=True).astype(steps) / np.float64(count)).astype(steps)
        variance = _sum(deviations * deviations, axes) / (count - self.ddof)
        return np.sqrt(variance) if self.function == "std" else variance


variant(Spread, "_npi_var", function="var")
variant(Spread, "_npi_std", function="std")


def _vector_norm(data: Array, axes: Ints, order: float) -> Array:
    if order == 0:
        return _sum(data != 0, axes)
    return _sum(np.abs(data, dtype=FLOAT64) ** order, axes) ** (1 / order)


@operator("norm", "_sparse_norm", "_npx_norm")
class Norm(Reduction):
    """The sum of absolute values or the Euclidean length, over the given axes or all."""

    ord: Literal[1, 2] = 2
    axis: Ints | None = None
    out_dtype: DType | None = None
    keepdims: bool = False

    def infer_dtype(self, data: Type) -> DType:
        return data.default_dtype(FLOAT32) if self.out_dtype is None else self.out_dtype

    def reduce(self, data: Array, axes: Ints) -> Array:
        return _vector_norm(data, axes, self.ord)


@operator("_npi_norm")
class NumpyNorm(_NumpyReduction):
    """A vector or matrix norm, as in NumPy. The spectral and nuclear norms are not supported."""

    ord: float = 2
    axis: Ints | None = None
    keepdims: bool = False
    flag: int = -1

    def output_names(self) -> Sequence[str]:
        return ["output0"]  # numbered, because MXNet has more, hidden outputs

    def order(self) -> float:
        """A `flag` of -2 asks for the length of the flattened array, and one of 1 for the Frobenius norm."""
        return 2 if self.flag in (-2, 1) else self.ord

    def axes(self, ndim: int) -> Ints:
        if self.flag == -2:
            return tuple(range(ndim))
        return super().axes(ndim)[-2:] if self.axis is None else super().axes(ndim)

    def summed_axis(self, axes: Ints) -> int | None:
        """For a matrix norm that is the extreme among the sums of columns or of rows, the axis to sum along."""
        if len(axes) != 2 or self.flag in (-2, 1):
            return None
        if abs(self.ord) == 2:
            raise UnsupportedError("attribute 'ord': the spectral and nuclear norms are not supported")
        require(abs(self.ord) in (1, math.inf), f"a matrix has no norm of order {self.ord}")
        return axes[0] if abs(self.ord) == 1 else axes[1]

    def infer(self, data: Type) -> Shape:
        axes = self.axes(data.ndim)
        require(self.flag == -2 or len(axes) <= 2, "a norm must be taken over one or two axes")
        if self.summed_axis(axes) is not None or math.isinf(self.order()):
            require(all(data.shape[axis] != 0 for axis in axes), "the maximum or minimum of an empty axis is undefined")
        return self.reduced_shape(data.shape)

    def reduce(self, data: Array, axes: Ints) -> Array:
        summed, order = self.summed_axis(axes), self.order()
        if summed is None and math.isfinite(order):
            return _vector_norm(data, axes, order)
        sums = np.sum(np.abs(data), () if summed is None else summed, FLOAT64, keepdims=True)
        return sums.max(axes) if order > 0 else sums.min(axes)


@operator("_np_cumsum", "cumsum", "_npi_cumsum")
class CumSum(Operator):
    """The running sum along an axis, or of the flattened array. Each element is first cast to `dtype`."""

    is_sum = True
    axis: int | None = None
    dtype: DType | None = None

    def infer_dtype(self, a: Type) -> DType:
        if self.dtype is not None:
            return self.dtype
        return INT64 if a.default_dtype(FLOAT32) == BOOL else a.dtype

    def infer(self, a: Type) -> Shape:
        if self.axis is None:
            return (a.size,)
        normalize_axis(self.axis, a.ndim)
        return a.shape

    def run(self, a: Array) -> Array:
        terms = a if self.dtype is None else a.astype(self.dtype, copy=False)
        return np.cumsum(terms, self.axis, _accumulator(terms))
