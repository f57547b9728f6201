"""Activations that NumPy cannot compute in one call."""

from __future__ import annotations

import math

import numpy as np

from symbols.core.dims import Array
from symbols.runtime.kernels.jit import as_3d, floats, parallel


def leaky(data: Array, slopes: Array) -> Array:
    """Multiply negative values by ``slopes``, which broadcasts to the leading axes of ``data``."""
    x = as_3d(data, 0, slopes.ndim)[0]
    out = np.empty_like(x)
    _leaky(len(x), x, floats(np.broadcast_to(slopes, data.shape[: slopes.ndim]), x.dtype).ravel(), out)
    return out.reshape(data.shape)


@parallel
def _leaky(begin: int, end: int, x: Array, slopes: Array, out: Array) -> None:
    for row in range(begin, end):
        source, target, slope = x[row], out[row], slopes[row]
        for i in range(len(source)):
            target[i] = source[i] if source[i] > 0 else source[i] * slope


def softmax(data: Array, axis: int, scale: float, lengths: Array | None, logarithm: bool) -> Array:
    """Return the softmax of ``data * scale`` along an axis, or its logarithm. Positions past ``lengths`` get 0."""
    x = as_3d(data, axis, axis + 1)
    outer, width, inner = x.shape
    limits = np.full(outer * inner, width) if lengths is None else lengths.astype(np.int64).clip(0, width).ravel()
    out = np.zeros_like(x)
    _softmax(outer * inner, x, scale, limits, logarithm, out)
    return out.reshape(data.shape)


@parallel
def _softmax(begin: int, end: int, x: Array, scale: float, lengths: Array, logarithm: bool, out: Array) -> None:
    inner = x.shape[2]
    for column in range(begin, end):
        n, i = column // inner, column % inner
        peak, total = -math.inf, 0.0
        for k in range(lengths[column]):
            peak = max(peak, x[n, k, i] * scale)
        for k in range(lengths[column]):
            out[n, k, i] = x[n, k, i] * scale - peak
        for k in range(lengths[column]):
            power = math.exp(out[n, k, i])
            total += power
            if not logarithm:
                out[n, k, i] = power
        offset, factor = (math.log(total), 1.0) if logarithm else (0.0, 1 / total)
        for k in range(lengths[column]):
            out[n, k, i] = (out[n, k, i] - offset) * factor
