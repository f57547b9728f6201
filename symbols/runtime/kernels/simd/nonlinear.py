"""The exponential function and the activations built on it, on vectors, to about the precision of float32."""

from __future__ import annotations

import math

from symbols.runtime.kernels.simd.jobs import inline
from symbols.runtime.kernels.simd.vector import Vector, if_less, low_bits_as_exponent

# Adding this rounds a float32 to an integer, and leaves that integer plus the exponent's bias in the low bits.
_ROUNDER = 1.5 * 2**23 + 127
# log(2) in two parts. The first has so few bits that its product with an exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH
_LOG2_E = 1 / math.log(2)
_UNDERFLOW = -87.0


@inline
def exp_nonpositive(x: Vector) -> Vector:
    """Compute ``exp(x)`` for ``x <= 0``. The callers need no more, so overflow is not handled."""
    rounded = x * _LOG2_E + _ROUNDER
    exponent = rounded - _ROUNDER
    r = x - exponent * _LN2_HIGH - exponent * _LN2_LOW
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return if_less(x, _UNDERFLOW, 0.0, series * low_bits_as_exponent(rounded))


@inline
def sigmoid(x: Vector) -> Vector:
    small = exp_nonpositive(if_less(x, 0.0, x, 0.0 - x))
    return if_less(x, 0.0, small, 1.0) / (1.0 + small)


@inline
def tanh(x: Vector) -> Vector:
    # Near 0, the subtraction loses precision, so the Taylor series is used there.
    square = x * x
    series = x * (1.0 + square * (-1 / 3 + square * (2 / 15 + square * (-17 / 315 + square * (62 / 2835)))))
    return if_less(square, 0.09, series, 2.0 * sigmoid(x + x) - 1.0)


@inline
def gelu(x: Vector) -> Vector:
    """Uses formula 7.1.26 of Abramowitz and Stegun for the error function."""
    t = 1.0 / (1.0 + if_less(x, 0.0, 0.0 - x, x) * (0.3275911 * 0.5**0.5))
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    tail = 0.5 * series * exp_nonpositive(x * x * -0.5)
    return x * if_less(x, 0.0, tail, 1.0 - tail)
