"""Functions of one array. Each formula is written for floating point, unless the operator is exact on integers."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from mx2onnx.exporter.ops.casting import to_bool
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT32, FLOAT64, Array
from symbols.ops import unary as ops

Op = TypeVar("Op", bound=ops.Unary)
Formula = Callable[[Builder, Op, Value], Value]


def _elementwise(*operators: type[ops.Unary] | str, widen: bool = True) -> Callable[[Formula[Op]], Formula[Op]]:
    """Register a formula, and apply MXNet's rules for element types around it.

    With `widen`, float16 data is computed in float32, because intermediate results could overflow or lose precision.
    """

    def enter(formula: Formula[Op]) -> Formula[Op]:
        @register(*operators)
        def translation(g: Builder, op: Op, data: Value) -> Value:
            if data.dtype.kind == "f" or op.is_exact:
                return formula(g, op, g.widened(data) if widen else data)
            if isinstance(op, ops.Rounding):
                return data
            result = formula(g, op, g.cast(data, FLOAT64))
            return result if isinstance(op, ops.Predicate) else g.cast(result, FLOAT32)

        return formula

    return enter


def without_nan(g: Builder, x: Value, replacement: int) -> Value:
    return g.Where(g.IsNaN(x), replacement, x) if x.dtype.kind == "f" else x


def _native(op_type: str, **attributes: int) -> Formula[ops.Unary]:
    return lambda g, op, x: g.node(op_type, x, **attributes)[0]


def _polynomial(x: Value, coefficients: Iterable[float]) -> Value:
    """Evaluate a polynomial by Horner's rule. The coefficient of the highest power comes first."""
    highest, *rest = map(float, coefficients)
    return functools.reduce(lambda total, coefficient: total * x + coefficient, rest[1:], x * highest + rest[0])


_SAME_NAME = "abs ceil cos cosh erf exp floor log reciprocal sigmoid sin sinh softsign sqrt tan tanh"
_SHORT_FORMULAS: dict[str, Formula[ops.Unary]] = {
    **{name: _native(name.capitalize()) for name in _SAME_NAME.split()},
    **{f"arc{name}": _native(f"A{name}") for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
    "negative": _native("Neg"),
    "sign": lambda g, op, x: g.Sign(without_nan(g, x, 0)),
    "relu": lambda g, op, x: g.Relu(x) if x.dtype.kind == "f" else g.Max(x, 0),
    "square": lambda g, op, x: x * x,
    "rsqrt": lambda g, op, x: g.Reciprocal(g.Sqrt(x)),
    "log2": lambda g, op, x: g.Log(x) / math.log(2),
    "log10": lambda g, op, x: g.Log(x) / math.log(10),
    "degrees": lambda g, op, x: x * math.degrees(1),
    "radians": lambda g, op, x: x * math.radians(1),
    "trunc": lambda g, op, x: g.Sign(x) * g.Floor(g.Abs(x)),
    "logical_not": lambda g, op, x: ~to_bool(g, x),
    "_npi_logical_not": lambda g, op, x: ~to_bool(g, x),
    "_npi_isnan": _native("IsNaN"),
    "_npi_isinf": _native("IsInf"),
    "_npi_isposinf": _native("IsInf", detect_negative=0),
    "_npi_isneginf": _native("IsInf", detect_positive=0),
    "_npi_isfinite": lambda g, op, x: g.Abs(x) < math.inf,
}
for _name, _formula in _SHORT_FORMULAS.items():
    _elementwise(_name, widen=False)(_formula)


@_elementwise(ops.HardSigmoid, widen=False)
def hard_sigmoid(g: Builder, op: ops.HardSigmoid, x: Value) -> Value:
    return g.HardSigmoid(x, alpha=float(op.alpha), beta=float(op.beta))


@_elementwise("cbrt")
def cbrt(g: Builder, op: ops.Unary, x: Value) -> Value:
    return g.Sign(x) * g.Pow(g.Abs(x), g.constant(1 / 3, x.dtype))


@_elementwise("rcbrt")
def rcbrt(g: Builder, op: ops.Unary, x: Value) -> Value:
    return g.Reciprocal(cbrt(g, op, x))


@_elementwise("expm1")
def expm1(g: Builder, op: ops.Unary, x: Value) -> Value:
    """Unlike `exp(x) - 1`, this is accurate near zero."""
    return g.Tanh(x * 0.5) * (g.Exp(x) + 1)


@_elementwise("log1p")
def log1p(g: Builder, op: ops.Unary, x: Value) -> Value:
    """The second term corrects the rounding error of `x + 1` for a small `x`."""
    small = g.Clip(x, -0.5, 1)
    return g.Log(x + 1) + (small - (small + 1 - 1)) / (small + 1)


@_elementwise("round")
def round_half_away(g: Builder, op: ops.Unary, x: Value) -> Value:
    return g.Sign(x) * g.Floor(g.Abs(x) + ops.almost_half(x.dtype))


@_elementwise("rint")
def round_half_down(g: Builder, op: ops.Unary, x: Value) -> Value:
    below, above = g.Floor(x), g.Ceil(x)
    return g.Where(x - below <= above - x, below, above)


@_elementwise(ops.NanToNum, widen=False)
def nan_to_num(g: Builder, op: ops.NanToNum, x: Value) -> Value:
    if x.dtype.kind != "f":
        return x
    for_nan, highest, lowest = map(float, op.function(np.array([math.nan, math.inf, -math.inf], x.dtype)))
    finite = g.Where(g.Equal(x, math.inf), highest, g.Where(g.Equal(x, -math.inf), lowest, x))
    return g.Where(g.IsNaN(x), for_nan, finite)


@_elementwise(ops.Around)
def around(g: Builder, op: ops.Around, x: Value) -> Value:
    if x.dtype.kind != "f":
        return x
    scale = 10.0 ** abs(op.decimals)
    if op.decimals == 0:
        return g.Round(x)
    return g.Round(x * scale) / scale if op.decimals > 0 else g.Round(x / scale) * scale


@_elementwise(ops.SmoothL1)
def smooth_l1(g: Builder, op: ops.SmoothL1, x: Value) -> Value:
    curvature, reach = op.parabola()
    return g.Where(g.Abs(x) > reach, g.Abs(x) - reach / 2, x * x * (curvature / 2))


@_elementwise(ops.Quadratic)
def quadratic(g: Builder, op: ops.Quadratic, x: Value) -> Value:
    return _polynomial(x, [op.a, op.b, op.c])


@_elementwise(ops.DivSqrtDim, widen=False)
def div_sqrt_dim(g: Builder, op: ops.DivSqrtDim, x: Value) -> Value:
    return x / g.cast(g.Sqrt(g.cast(g.size(x, -1), np.promote_types(x.dtype, FLOAT32))), x.dtype)


@_elementwise(ops.Clip, widen=False)
def clip(g: Builder, op: ops.Clip, x: Value) -> Value:
    low, high = map(g.constant, op.bounds(x.dtype))
    return g.Clip(x, low, high) if op.a_min <= op.a_max else g.Where(x > high, high, low)


def _sine_of_fraction(g: Builder, x: Value) -> Value:
    """Return `sin(pi * x)` up to its sign. The result is exactly zero at integers."""
    return g.Sin((x - g.Round(x)) * math.pi)


@_elementwise("gammaln")
def gammaln(g: Builder, op: ops.Unary, x: Value) -> Value:
    """Evaluate Stirling's series at x + 4, where it is accurate. Below 0.5, use the reflection formula."""
    x = g.cast(x, FLOAT64)  # the terms cancel near 1 and 2
    reflected = x < 0.5
    z = g.Where(reflected, 1 - x, x)
    far, capped = z + 4, g.Min(z, 1e30)
    series = _polynomial(g.Reciprocal(far * far), [-1 / 1680, 1 / 1260, -1 / 360, 1 / 12]) / far
    steps = g.Log(capped * (capped + 1) * (capped + 2) * (capped + 3))
    direct = (far - 0.5) * (g.Log(far) - 1) + (math.log(2 * math.pi) - 1) / 2 + series - steps
    return g.Where(reflected, math.log(math.pi) - g.Log(g.Abs(_sine_of_fraction(g, x))) - direct, direct)


@_elementwise("gamma")
def gamma(g: Builder, op: ops.Unary, x: Value) -> Value:
    x = g.cast(x, FLOAT64)
    parity = g.Abs(g.Mod(g.Round(x), 2, fmod=1))
    sign = g.Sign(_sine_of_fraction(g, x)) * (1 - parity * 2)
    return g.Exp(gammaln(g, op, x)) * g.Where(x < 0, sign, g.constant(1, FLOAT64))


# erfinv(x) / x is smooth in t = log(shift - log(1 - x * x)), and this range of t covers every float64 below 1.
_ERFINV_SHIFT = 3.0
_ERFINV_RANGE = math.log(_ERFINV_SHIFT), math.log(_ERFINV_SHIFT + 37)


@functools.cache
def _erfinv_polynomial() -> np.polynomial.Polynomial:
    def ratio(t: Array) -> Array:
        gap = np.exp(_ERFINV_SHIFT - np.exp(t))
        x = np.sqrt(1 - gap)
        return np.array([-NormalDist().inv_cdf(tail) for tail in gap / (1 + x) / 2]) / math.sqrt(2) / x

    fitted = np.polynomial.Chebyshev.interpolate(ratio, 14, _ERFINV_RANGE)
    return fitted.convert(_ERFINV_RANGE, np.polynomial.Polynomial)


@_elementwise("erfinv")
def erfinv(g: Builder, op: ops.Unary, x: Value) -> Value:
    fitted = _erfinv_polynomial()
    offset, scale = fitted.mapparms()
    t = g.Log(_ERFINV_SHIFT - g.Log((1 - x) * (1 + x)))
    return x * g.Abs(_polynomial(t * scale + offset, fitted.coef[::-1]))  # Abs corrects the sign of the infinities
