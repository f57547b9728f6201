"""Normalisation. Each kernel sees its data as (_, channels, inner), whatever the rank."""

from __future__ import annotations

import math

import numpy as np

from symbols.core.dims import Array
from symbols.runtime.kernels.jit import as_3d, floats, parallel


def scale_shift(data: Array, scale: Array, shift: Array, axis: int, centre: Array | None = None) -> Array:
    """Return ``(data - centre) * scale + shift``. Each of the vectors has one value per index along ``axis``."""
    x = as_3d(data, axis, axis + 1)
    centre = np.zeros_like(scale) if centre is None else centre
    centre, scale, shift = (floats(each, x.dtype) for each in (centre, scale, shift))
    out = np.empty_like(x)
    _scale_shift(len(x) * x.shape[1], x, centre, scale, shift, out)
    return out.reshape(data.shape)


@parallel
def _scale_shift(begin: int, end: int, x: Array, centre: Array, scale: Array, shift: Array, out: Array) -> None:
    _, channels, inner = x.shape
    for row in range(begin, end):
        n, c = row // channels, row % channels
        source, target, middle, factor, offset = x[n, c], out[n, c], centre[c], scale[c], shift[c]
        for i in range(inner):
            target[i] = (source[i] - middle) * factor + offset


def standardize(data: Array, eps: float, start: int) -> tuple[Array, Array, Array]:
    """Normalise over the axes from ``start`` on. Return the result, the means and the standard deviations."""
    x = as_3d(data, start, data.ndim)[:, :, 0]
    out, mean, std = np.empty_like(x), np.empty(len(x), x.dtype), np.empty(len(x), x.dtype)
    _standardize(len(x), x, eps, out, mean, std)
    return out.reshape(data.shape), mean.reshape(data.shape[:start]), std.reshape(data.shape[:start])


@parallel
def _standardize(begin: int, end: int, x: Array, eps: float, out: Array, mean: Array, std: Array) -> None:
    width = x.shape[1]
    for row in range(begin, end):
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
    """Return ``x / (bias + gain * energy) ** power``, as in local response and L2 normalisation.

    The energy is the sum of squares over the axes ``start:stop``, within a distance of ``reach`` from each element.
    """
    x = as_3d(data, start, stop)
    out = np.empty_like(x)
    _divide_by_energy(len(x) * x.shape[2], x, reach, float(bias), float(gain), float(power), out)
    return out.reshape(data.shape)


@parallel
def _divide_by_energy(
    begin: int, end: int, x: Array, reach: int, bias: float, gain: float, power: float, out: Array
) -> None:
    _, channels, inner = x.shape
    for column in range(begin, end):
        n, i = column // inner, column % inner
        factor = 0.0
        for c in range(channels):
            if c == 0 or reach < channels:  # otherwise every window covers the whole axis, and the factor is the same
                energy = 0.0
                for k in range(max(c - reach, 0), min(c + reach + 1, channels)):
                    energy += float(x[n, k, i]) ** 2
                factor = (bias + gain * energy) ** -power
            out[n, c, i] = x[n, c, i] * factor
