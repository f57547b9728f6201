"""Reading images between their pixels."""

from __future__ import annotations

import math

import numpy as np

from symbols.dims import Array
from symbols.kernels.jit import around, floats, kernel, prange


def resample(data: Array, axis: int, indices: Array, weights: Array) -> Array:
    """Resize one axis: each new position is a weighted sum of old ones. An index past an end stands for that end."""
    x = around(data, axis, axis + 1)
    out = np.empty((len(x), len(indices), x.shape[2]), x.dtype)
    _resample(x, np.ascontiguousarray(indices.clip(0, x.shape[1] - 1), np.uint64), floats(weights, x.dtype), out)
    return out.reshape(*data.shape[:axis], len(indices), *data.shape[axis + 1 :])


@kernel
def _resample(x: Array, indices: Array, weights: Array, out: Array) -> None:
    (count, taps), inner = indices.shape, x.shape[2]
    for n in prange(len(x)):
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


def sample(images: Array, y: Array, x: Array) -> Array:
    """Interpolate images (N, C, H, W), with zeros all round them, at positions (N, ...). Returns (N, C, ...)."""
    images = floats(images)
    points = math.prod(y.shape[1:])
    out = np.empty((*images.shape[:2], points), images.dtype)
    _sample(images, *(floats(each, images.dtype).reshape(len(y), points) for each in (y, x)), out)
    return out.reshape(*images.shape[:2], *y.shape[1:])


@kernel
def _sample(images: Array, ys: Array, xs: Array, out: Array) -> None:
    count, channels, height, width = images.shape
    for plane in prange(count * channels):
        n, c = plane // channels, plane % channels
        for point in range(ys.shape[1]):
            y, x, total = ys[n, point], xs[n, point], 0.0
            if -1 < y < height and -1 < x < width:
                top, left = math.floor(y), math.floor(x)
                for row in range(max(top, 0), min(top + 2, height)):
                    for column in range(max(left, 0), min(left + 2, width)):
                        total += (1 - abs(y - row)) * (1 - abs(x - column)) * images[n, c, row, column]
            out[n, c, point] = total
