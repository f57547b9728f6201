"""What a kernel does to its results before it stores them: add a residual, and then apply an activation."""

from __future__ import annotations

import math
from typing import NamedTuple

from symbols.core.dims import Array
from symbols.runtime.kernels.simd.jobs import Floats, inline
from symbols.runtime.kernels.simd.nonlinear import gelu, sigmoid, tanh
from symbols.runtime.kernels.simd.processor import LANES
from symbols.runtime.kernels.simd.vector import Vector, if_less, load, store, zeros

LINEAR, SIGMOID, TANH, GELU = range(4)


class Activation(NamedTuple):
    """Multiplies negative values by ``slope``, clips to ``low`` and ``high``, and then applies ``nonlinearity``."""

    slope: float = 1.0
    low: float = -math.inf
    high: float = math.inf
    nonlinearity: int = LINEAR


IDENTITY = Activation()


class Destination(NamedTuple):
    """Where a kernel stores its results, and what it does to them first."""

    values: Floats
    residual: Floats
    """An array to add, with the same layout as ``values``."""
    has_residual: int
    activation: Activation


def destination(values: Array, residual: Array | None = None, activation: Activation = IDENTITY) -> Destination:
    return Destination(values, values if residual is None else residual, residual is not None, activation)


@inline
def finish(out: Destination, index: int, sums: Vector, count: int) -> None:
    """Store up to ``count`` results. The nonlinearity is applied separately, because it is too long to inline here."""
    activation = out.activation
    if out.has_residual:
        sums += load(out.residual, index, sums)
    if activation.slope != 1:
        sums = if_less(sums, 0.0, sums * activation.slope, sums)
    sums = if_less(sums, activation.low, activation.low, sums)
    store(out.values, index, if_less(activation.high, sums, activation.high, sums), count)


@inline
def apply_nonlinearity(out: Destination, index: int, count: int) -> None:
    """Update ``count`` stored results in place. Call this while they are still in the cache."""
    kind = out.activation.nonlinearity
    for at in range(0, count, LANES):
        x = load(out.values, index + at, zeros(1))
        store(out.values, index + at, gelu(x) if kind == GELU else tanh(x) if kind == TANH else sigmoid(x), count - at)
