"""Normalisation. Each kernel sees its data as (outer, channels, inner), whatever the rank."""

from __future__ import annotations

import math

import numpy as np

from symbols.core.dims import Array
from symbols.runtime.kernels.jit import around, floats, kernel, prange


def scale_shift(data: Array, scale: Array, shift: Array, axis: int, centre: Array | None = None) -> Array:
    """`(data - centre) * scale + shift`, with one value of each for every index along `axis`."""
    x = around(data, axis, axis + 1)
    vectors = (floats(each, x.dtype) for each in (np.zeros_like(scale) if centre is None else centre, scale, shift))
    out = np.empty_like(x)
    _scale_shift(x, *vectors, out)
    return out.reshape(data.shape)


@kernel
def _scale_shift(x: Array, centre: Array, scale: Array, shift: Array, out: Array) -> None:
    outer, channels, inner = x.shape
    for row in prange(outer * channels):
        n, c = row // channels, row % channels
        source, target, middle, factor, offset = x[n, c], out[n, c], centre[c], scale[c], shift[c]
        for i in range(inner):
            target[i] = (source[i] - middle) * factor + offset


def standardize(data: Array, eps: float, start: int) -> tuple[Array, Array, Array]:
    """Bring the axes from `start` on to mean 0 and variance 1. Also returns their means and deviations."""
    x = around(data, start, data.ndim)[:, :, 0]
    out, mean, std = np.empty_like(x), np.empty(len(x), x.dtype), np.empty(len(x), x.dtype)
    _standardize(x, eps, out, mean, std)
    return out.reshape(data.shape), mean.reshape(data.shape[:start]), std.reshape(data.shape[:start])


@kernel
def _standardize(x: Array, eps: float, out: Array, mean: Array, std: Array) -> None:
    width = x.shape[1]
    for row in prange(len(x)):
        source, target = x[row], out[row]
        total = squares = 0.0
        for i in range(width):
            total += source[i]
        for i in range(width):
            squares += (source[i] - total / width) ** 2
        mean[row], std[row] = total / width, math.sqrt(squares / width + eps)
        middle, deviation = mean[row], std[row]
        for i in range(width):
            target[i] = (source[i] - middle) / deviation


def divide_by_energy(data: Array, start: int, stop: int, reach: int, bias: float, gain: float, power: float) -> Array:
    """`x / (bias + gain * sum of squares) ** power`, summing over the axes `start:stop` within `reach` of an index."""
    x = around(data, start, stop)
    out = np.empty_like(x)
    _divide_by_energy(x, reach, float(bias), float(gain), float(power), out)
    return out.reshape(data.shape)


@kernel
def _divide_by_energy(x: Array, reach: int, bias: float, gain: float, power: float, out: Array) -> None:
    outer, channels, inner = x.shape
    for column in prange(outer * inner):
        n, i = column // inner, column % inner
        factor = 0.0
        for c in range(channels):
            if c == 0 or reach < channels:  # else every window is the whole axis
                energy = 0.0
                for k in range(max(c - reach, 0), min(c + reach + 1, channels)):
                    energy += float(x[n, k, i]) ** 2
                factor = (bias + gain * energy) ** -power
            out[n, c, i] = x[n, c, i] * factor
