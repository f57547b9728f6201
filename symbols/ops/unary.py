"""Element-wise functions of one array."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from symbols.core.dims import BOOL, FLOAT32, FLOAT64, Array, DType, Shape, Type
from symbols.core.errors import require
from symbols.core.registry import Operator, operator, variant
from symbols.ops.binary import as_element, divide
from symbols.ops.products import widened
from symbols.runtime import kernels


class Unary(Operator):
    """Applies the function of its name to each element. The result has the input's type, so integers are truncated."""

    function: ClassVar[Callable[..., Array]]
    is_exact: ClassVar[bool] = False
    """Whether the function maps integers to integers, so that they need not be converted to floating point."""

    def infer(self, data: Type) -> Shape:
        return data.shape

    def run(self, data: Array) -> Array:
        if self.is_exact and data.dtype != BOOL:
            return self.function(data)
        if data.dtype.kind == "f":
            return self.function(widened(data))
        # Rounding to float32 puts a result such as log10(1000) on its whole number before that is truncated.
        return self.function(data.astype(FLOAT64)).astype(FLOAT32)


class Rounding(Unary):
    """Rounds to integers. Ties are rounded away from zero by `round`, and down by `rint`."""

    def run(self, data: Array) -> Array:
        return super().run(data) if data.dtype.kind == "f" else data


class Predicate(Unary):
    """Tests each element, and gives booleans."""

    def infer_dtype(self, data: Type) -> DType:
        return BOOL


def almost_half(dtype: DType) -> np.floating:
    """The value to add before truncating, in order to round. Adding exactly 0.5 would round 0.49999997 up to 1."""
    return np.nextafter(dtype.type(0.5), dtype.type(0))


def _round(x: Array) -> Array:
    return np.trunc(x + np.copysign(almost_half(x.dtype), x))


def _rint(x: Array) -> Array:
    below, above = np.floor(x), np.ceil(x)
    return np.where(x - below <= above - x, below, above)


def _sign(x: Array) -> Array:
    return (x > 0).astype(np.int8) - (x < 0)


def _with_aliases(name: str) -> tuple[str, str, str]:
    return name, f"_sparse_{name}", f"_npi_{name}"


for _name in (
    *("exp", "expm1", "log", "log10", "log1p", "log2", "sqrt", "cbrt", "degrees", "radians"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "arcsinh", "arccosh", "arctanh"),
):
    variant(Unary, *_with_aliases(_name), function=getattr(np, _name))

variant(Unary, *_with_aliases("abs"), "_npi_absolute", function=np.abs, is_exact=True)
variant(Unary, *_with_aliases("negative"), function=np.negative, is_exact=True)
variant(Unary, *_with_aliases("square"), function=np.square, is_exact=True)
variant(Unary, *_with_aliases("sign"), "_contrib_sign_ste", "_sparse__contrib_sign_ste", function=_sign, is_exact=True)
Relu = variant(Unary, "relu", "_sparse_relu", "_npx_relu", function=lambda x: np.maximum(x, 0), is_exact=True)
variant(Unary, "logical_not", function=np.logical_not, is_exact=True)
variant(Unary, "reciprocal", "_npi_reciprocal", function=np.reciprocal)
variant(Unary, "rsqrt", "_sparse_rsqrt", function=lambda x: 1 / np.sqrt(x))
variant(Unary, "rcbrt", function=lambda x: 1 / np.cbrt(x))
Sigmoid = variant(Unary, "sigmoid", "_sparse_sigmoid", "_npx_sigmoid", function=lambda x: 1 / (np.exp(-x) + 1))
Tanh = variant(Unary, *_with_aliases("tanh"), function=np.tanh)
variant(Unary, "softsign", function=lambda x: x / (np.abs(x) + 1))
variant(Unary, "erf", "_npx_erf", function=lambda x: kernels.unary.erf(x))
variant(Unary, "erfinv", "_npx_erfinv", function=lambda x: kernels.unary.erfinv(x))
variant(Unary, "gamma", "_sparse_gamma", "_npx_gamma", function=lambda x: kernels.unary.gamma(x))
variant(Unary, "gammaln", "_sparse_gammaln", "_npx_gammaln", function=lambda x: kernels.unary.gammaln(x))

variant(Rounding, *_with_aliases("ceil"), function=np.ceil)
variant(Rounding, *_with_aliases("floor"), function=np.floor)
variant(Rounding, *_with_aliases("trunc"), *_with_aliases("fix"), function=np.trunc)
variant(Rounding, *_with_aliases("rint"), function=_rint)
variant(Rounding, "round", "_sparse_round", "_contrib_round_ste", "_sparse__contrib_round_ste", function=_round)

for _name in ("isnan", "isinf", "isposinf", "isneginf", "isfinite"):
    variant(Predicate, f"_npi_{_name}", function=getattr(np, _name))
variant(Predicate, "_npi_logical_not", function=np.logical_not, is_exact=True)


@operator("_npi_nan_to_num")
class NanToNum(Unary):
    """Replaces NaN and the infinities. By default, those become the largest numbers of the type."""

    is_exact = True

    copy: bool = True
    nan: float = 0
    posinf: float | None = None
    neginf: float | None = None

    def function(self, x: Array) -> Array:
        return np.nan_to_num(x, nan=self.nan, posinf=self.posinf, neginf=self.neginf)


@operator("_npi_around")
class Around(Unary):
    """Rounds to `decimals` places, with ties to even. Negative `decimals` are not supported for integers."""

    is_exact = True

    decimals: int = 0

    def validate(self) -> None:
        require(abs(self.decimals) <= np.finfo(FLOAT64).precision, "decimals is out of range")

    def infer(self, data: Type) -> Shape:
        require(self.decimals >= 0 or data.dtype.kind == "f", "negative decimals need floating-point data")
        return data.shape

    def function(self, x: Array) -> Array:
        return np.round(widened(x), self.decimals) if x.dtype.kind == "f" else x


@operator("hard_sigmoid")
class HardSigmoid(Unary):
    """`alpha * x + beta`, clipped to between 0 and 1."""

    alpha: float = 0.2
    beta: float = 0.5

    def function(self, x: Array) -> Array:
        return np.clip(x * self.alpha + self.beta, 0, 1)


@operator("smooth_l1", "_npx_smooth_l1")
class SmoothL1(Unary):
    """The absolute value, with a parabola in place of its corner within `1 / scalar ** 2` of zero."""

    scalar: float = 1
    is_int: bool = True

    def parabola(self) -> tuple[float, float]:
        """The curvature of the parabola, and the magnitude up to which it applies."""
        curvature = self.scalar * self.scalar
        return curvature, 1 / curvature if curvature else np.inf

    def function(self, x: Array) -> Array:
        curvature, limit = self.parabola()
        return np.where(np.abs(x) > limit, np.abs(x) - limit / 2, x * x * (curvature / 2))


@operator("_contrib_quadratic")
class Quadratic(Unary):
    """`a * x ** 2 + b * x + c`."""

    a: float = 0
    b: float = 0
    c: float = 0

    def function(self, x: Array) -> Array:
        return (x * self.a + self.b) * x + self.c


@operator("_contrib_div_sqrt_dim")
class DivSqrtDim(Unary):
    """Divides by the square root of the size of the last axis, which is first cast to the array's type."""

    is_exact = True

    def infer(self, data: Type) -> Shape:
        require(data.ndim, "data must have at least one axis")
        return data.shape

    def function(self, x: Array) -> Array:
        return divide(x, as_element(x.shape[-1] ** 0.5, x.dtype))


@operator("clip", "_sparse_clip", "_npi_clip")
class Clip(Unary):
    """Limits values to the range from `a_min` to `a_max`."""

    is_exact = True

    a_min: float
    a_max: float

    def validate(self) -> None:
        require(not np.isnan([self.a_min, self.a_max]).any(), "a_min and a_max must be numbers")

    def bounds(self, dtype: DType) -> Array:
        """Both limits in the given element type. MXNet stores them as float32, whatever the type of the data."""
        with np.errstate(over="ignore"):
            limits = np.array([self.a_min, self.a_max], FLOAT32)
            if dtype.kind not in "iu":
                return limits.astype(dtype)
        extremes = np.iinfo(dtype)
        return np.array([int(min(max(each, extremes.min), extremes.max)) for each in limits.tolist()], dtype)

    def function(self, x: Array) -> Array:
        low, high = self.bounds(x.dtype)
        return np.clip(x, low, high) if low <= high else np.where(x > high, high, low)
