"""Element-wise arithmetic, comparisons and activations."""

from __future__ import annotations

import functools
from typing import Literal

import numpy as np

from mx2onnx.importer.context import Context
from mx2onnx.importer.registry import imports
from mx2onnx.importer.tensor import Tensor
from symbols.core.dims import FLOAT64, DType

_UNARY = {
    **{name: name.lower() for name in ("Abs", "Ceil", "Floor", "Sign", "Sqrt", "Reciprocal", "Erf", "Exp", "Expm1")},
    **{name: name.lower() for name in ("Log", "Log1p", "Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh")},
    **{f"A{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: name.lower() for name in ("Relu", "Sigmoid", "Softsign")},
    "Neg": "negative",
    "Not": "_npi_logical_not",
    "IsNaN": "_npi_isnan",
    "Round": "_onnx_round",
}
# The operator that broadcasts, and those for a number on the right and on the left.
_BINARY = {
    "Add": ("broadcast_add", "_plus_scalar", "_plus_scalar"),
    "Sub": ("broadcast_sub", "_minus_scalar", "_rminus_scalar"),
    "Mul": ("broadcast_mul", "_mul_scalar", "_mul_scalar"),
    "Div": ("broadcast_div", "_div_scalar", "_rdiv_scalar"),
    "Max": ("broadcast_maximum", "_maximum_scalar", "_maximum_scalar"),
    "Min": ("broadcast_minimum", "_minimum_scalar", "_minimum_scalar"),
    "Equal": ("_npi_equal", "_npi_equal_scalar", "_npi_equal_scalar"),
    "Less": ("_npi_less", "_npi_less_scalar", "_npi_greater_scalar"),
    "Greater": ("_npi_greater", "_npi_greater_scalar", "_npi_less_scalar"),
    "LessOrEqual": ("_npi_less_equal", "_npi_less_equal_scalar", "_npi_greater_equal_scalar"),
    "GreaterOrEqual": ("_npi_greater_equal", "_npi_greater_equal_scalar", "_npi_less_equal_scalar"),
    "And": ("broadcast_logical_and",),
    "Or": ("broadcast_logical_or",),
    "Xor": ("broadcast_logical_xor",),
}
_BINARY["Sum"] = _BINARY["Add"]


def _number(x: Tensor, beside: Tensor) -> float | None:
    """The value of a floating-point constant that does not change the shape of what it is combined with."""
    is_number = x.const is not None and x.const.size == 1 and x.ndim <= beside.ndim and x.dtype.kind == "f"
    return x.entries().item() if is_number else None


def _combine(g: Context, forms: tuple[str, ...], a: Tensor, b: Tensor) -> Tensor:
    for form, (x, other) in zip(forms[1:], ((a, b), (b, a))):
        if (number := _number(other, x)) is not None:
            return g.apply(form, x, scalar=number)[0]
    return g.apply(forms[0], a, b)[0]


def _register_unary(op_type: str, op_name: str) -> None:
    @imports(op_type)
    def unary(g: Context, x: Tensor) -> Tensor:
        return g.apply(op_name, x)[0]


def _register_binary(op_type: str, forms: tuple[str, ...]) -> None:
    @imports(op_type)
    def binary(g: Context, *operands: Tensor) -> Tensor:
        return functools.reduce(functools.partial(_combine, g, forms), operands)


for _op_type, _op_name in _UNARY.items():
    _register_unary(_op_type, _op_name)
for _op_type, _forms in _BINARY.items():
    _register_binary(_op_type, _forms)


@imports("Identity")
def identity(g: Context, x: Tensor) -> Tensor:
    return x


@imports("Cast")
def cast(g: Context, x: Tensor, to: DType, saturate: bool = True, round_mode: str = "up") -> Tensor:
    return g.cast(x, to)  # the other attributes concern only 8-bit floats


@imports("CastLike")
def cast_like(g: Context, x: Tensor, target_type: Tensor, saturate: bool = True, round_mode: str = "up") -> Tensor:
    return target_type.like(x)


@imports("Mean")
def mean(g: Context, *operands: Tensor) -> Tensor:
    return g.Sum(*operands) / len(operands)


@imports("Pow")
def power(g: Context, x: Tensor, y: Tensor) -> Tensor:
    dtype = x.dtype if x.dtype.kind == "f" or x.dtype == y.dtype else FLOAT64
    return _combine(g, ("broadcast_power", "_power_scalar", "_rpower_scalar"), g.cast(x, dtype), g.cast(y, dtype))


@imports("Mod")
def mod(g: Context, a: Tensor, b: Tensor, fmod: bool = False) -> Tensor:
    if not fmod and a.dtype.kind != "f":
        return g.mx.broadcast_mod(a, b)
    rest = g.mx._onnx_fmod(a, b)  # unlike MXNet's, it is NaN where `b` is 0
    return rest if fmod else g.Where(rest * g.Sign(b) < 0, rest + b, rest)


@imports("Where")
def where(g: Context, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return g.mx._npi_where(condition, x, y)


@imports("IsInf")
def is_inf(g: Context, x: Tensor, detect_negative: bool = True, detect_positive: bool = True) -> Tensor:
    if detect_negative and detect_positive:
        return g.mx._npi_isinf(x)
    return g.Equal(x, x.like(-np.inf if detect_negative else np.inf if detect_positive else np.nan))


@imports("Clip")
def clip(g: Context, x: Tensor, min: Tensor | None = None, max: Tensor | None = None) -> Tensor:
    low, high = (None if bound is None else _number(bound, x) for bound in (min, max))
    if low is not None and high is not None and low <= high:
        return g.mx.clip(x, a_min=low, a_max=high)
    x = x if min is None else g.Max(x, x.like(min))
    return x if max is None else g.Min(x, x.like(max))


@imports("LeakyRelu")
def leaky_relu(g: Context, x: Tensor, alpha: float) -> Tensor:
    return g.mx.LeakyReLU(x, slope=alpha)


@imports("PRelu")
def prelu(g: Context, x: Tensor, slope: Tensor) -> Tensor:
    if x.ndim > 1 and x.dtype.kind == "f" and slope.shape == (x.shape[1], *[1] * (x.ndim - 2)):
        return g.mx.LeakyReLU(x, g.Reshape(slope, [-1]), act_type="prelu")
    return g.Where(x < 0, x * slope, x)


@imports("Elu")
def elu(g: Context, x: Tensor, alpha: float) -> Tensor:
    return g.mx.LeakyReLU(x, act_type="elu", slope=alpha)


@imports("Selu")
def selu(g: Context, x: Tensor, alpha: float, gamma: float) -> Tensor:
    return elu(g, x, alpha) * gamma


@imports("Gelu")
def gelu(g: Context, x: Tensor, approximate: Literal["none", "tanh"]) -> Tensor:
    if approximate == "none":
        return g.mx.LeakyReLU(x, act_type="gelu")
    return x * 0.5 * (g.Tanh((x + g.Pow(x, 3.0) * 0.044715) * np.sqrt(2 / np.pi)) + 1)


@imports("HardSigmoid")
def hard_sigmoid(g: Context, x: Tensor, alpha: float, beta: float) -> Tensor:
    return g.mx.hard_sigmoid(x, alpha=alpha, beta=beta)


@imports("Softplus")
def softplus(g: Context, x: Tensor) -> Tensor:
    return g.mx.Activation(x, act_type="softrelu")
