"""Interpolation along one axis, from tables of indices and weights."""

from __future__ import annotations

import numpy as np

from symbols.core.dims import Array
from symbols.runtime.kernels.jit import as_3d, floats, parallel


def resample(data: Array, axis: int, indices: Array, weights: Array) -> Array:
    """Resize one axis: each new position is a weighted sum of old ones. Indices are clamped to the axis."""
    x = as_3d(data, axis, axis + 1)
    out = np.empty((len(x), len(indices), x.shape[2]), x.dtype)
    clamped = np.ascontiguousarray(indices.clip(0, x.shape[1] - 1), np.uint64)
    _resample(len(x), x, clamped, floats(weights, x.dtype), out)
    return out.reshape(*data.shape[:axis], len(indices), *data.shape[axis + 1 :])


@parallel
def _resample(begin: int, end: int, x: Array, indices: Array, weights: Array, out: Array) -> None:
    (count, taps), inner = indices.shape, x.shape[2]
    for n in range(begin, end):
        for at in range(count):
            if inner == 1:
                total = np.float32(0)
                for tap in range(taps):
                    total += weights[at, tap] * x[n, indices[at, tap], 0]
                out[n, at, 0] = total
                continue
            for i in range(inner):
                out[n, at, i] = 0
            for tap in range(taps):
                source, weight = indices[at, tap], weights[at, tap]
                for i in range(inner):
                    out[n, at, i] += weight * x[n, source, i]
