"""What a kernel does to its sums on their way out: add another tensor, then apply an activation."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from symbols.core.dims import Array
from symbols.runtime.kernels.simd import nonlinear
from symbols.runtime.kernels.simd.jobs import Floats, inline
from symbols.runtime.kernels.simd.processor import LANES
from symbols.runtime.kernels.simd.vector import if_less, load, store, zeros

STRAIGHT, SIGMOID, TANH, GELU = range(4)


class Activation(NamedTuple):
    """Scales negative values by `slope`, clips to `low` and `high`, and applies `curve`, in that order."""

    slope: float = 1.0
    low: float = -math.inf
    high: float = math.inf
    curve: int = STRAIGHT


IDENTITY = Activation()


class Output(NamedTuple):
    """Where results go, and how they are finished."""

    values: Floats
    residual: Floats
    """It is laid out like `values`."""
    has_residual: int
    activation: Activation


def output(values: Array, residual: Array | None = None, activation: Activation = IDENTITY) -> Output:
    return Output(values, values if residual is None else residual, residual is not None, activation)


@inline
def finish(out: Output, index: int, sums: Any, count: int) -> None:
    """Write up to `count` results. This is all but the curve, which is too long to repeat for each register."""
    activation = out.activation
    if out.has_residual:
        sums += load(out.residual, index, sums)
    if activation.slope != 1:
        sums = if_less(sums, 0.0, sums * activation.slope, sums)
    sums = if_less(sums, activation.low, activation.low, sums)
    store(out.values, index, if_less(activation.high, sums, activation.high, sums), count)


@inline
def apply_curve(out: Output, index: int, count: int) -> None:
    """Complete `count` finished results, while they are still in the cache."""
    curve = out.activation.curve
    for at in range(0, count, LANES):
        x = load(out.values, index + at, zeros(1))
        y = nonlinear.gelu(x) if curve == GELU else nonlinear.tanh(x) if curve == TANH else nonlinear.sigmoid(x)
        store(out.values, index + at, y, count - at)
