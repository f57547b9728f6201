"""The special functions that NumPy lacks."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from symbols.core.dims import FLOAT64, Array
from symbols.runtime.kernels.jit import floats, serial

_ERF_LIMIT = 4.0  # beyond this, erf rounds to 1 in float32
_ERF_DEGREE = 18


def _erf_over_x(t: Array) -> Array:
    """Return erf(x) / x. As t goes from -1 to 1, x * x goes from 0 to the square of the limit."""
    return np.array([math.erf(x) / x for x in _ERF_LIMIT * np.sqrt((t + 1) / 2)])


# This polynomial is accurate to two bits of float32. Unlike a call to the C library, it vectorises.
_ERF_TERMS = Chebyshev.interpolate(_erf_over_x, _ERF_DEGREE).convert(kind=Polynomial).coef


def _apply(loop: Callable[[Array, Array], None], x: Array) -> Array:
    out = np.empty(x.shape, x.dtype)
    loop(x.reshape(-1), out.reshape(-1))
    return out


def erf(x: Array) -> Array:
    return _apply(_erf_double if x.dtype == FLOAT64 else _erf_single, floats(x))


def erfinv(x: Array) -> Array:
    return _apply(_erfinv, floats(x, FLOAT64))


def gamma(x: Array) -> Array:
    return _apply(_gamma, floats(x, FLOAT64))


def gammaln(x: Array) -> Array:
    return _apply(_gammaln, floats(x, FLOAT64))


@serial
def _erf_single(x: Array, out: Array) -> None:
    for i in range(len(x)):
        value = _ERF_LIMIT if x[i] > _ERF_LIMIT else x[i]
        value = -_ERF_LIMIT if value < -_ERF_LIMIT else value
        t, total = value * value * (2 / _ERF_LIMIT**2) - 1, 0.0
        for power in range(_ERF_DEGREE, -1, -1):
            total = total * t + _ERF_TERMS[power]
        out[i] = value * total


@serial
def _erf_double(x: Array, out: Array) -> None:
    for i in range(len(x)):
        out[i] = math.erf(x[i])


@serial
def _erfinv(x: Array, out: Array) -> None:
    for i in range(len(x)):
        target = abs(x[i])
        # Start from a close approximation. Each step of Halley's method triples the number of correct digits.
        y = math.sqrt(-math.log1p(-target * target) * (math.pi / 4 if target < 0.99 else 0.9))
        for _ in range(6 if target < 1 else 0):
            excess = math.erf(y) - target if target < 0.5 else (1 - target) - math.erfc(y)
            y -= excess / (2 / math.sqrt(math.pi) * math.exp(-y * y) + y * excess)
        out[i] = math.copysign(y, x[i])


@serial
def _gamma(x: Array, out: Array) -> None:
    for i in range(len(x)):
        out[i] = math.gamma(x[i])


@serial
def _gammaln(x: Array, out: Array) -> None:
    for i in range(len(x)):
        out[i] = math.lgamma(x[i])
