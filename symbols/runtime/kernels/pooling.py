"""Pooling. A window is a range along each axis, so the axes are reduced one after another."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from symbols.core.dims import Array
from symbols.runtime.kernels.jit import as_3d, parallel

Windows = Mapping[int, tuple[Array, Array]]
"""For each pooled axis, where the windows start and stop. Positions outside the data are ignored."""


def maximum(data: Array, windows: Windows) -> Array:
    """Return the maximum of each window. An empty window gives the lowest finite number."""
    return _reduce(data, windows, True, float(np.finfo(data.dtype).min))


def total(data: Array, windows: Windows) -> Array:
    """Return the sum of each window."""
    return _reduce(data, windows, False, 0.0)


def mean(data: Array, windows: Windows, margins: Mapping[int, int] | None = None) -> Array:
    """Return the mean of each window, or 0 if it is empty. ``margins`` is the padding that counts in the divisor."""
    out = total(data, windows)
    for axis, bounds in windows.items():
        margin = margins[axis] if margins else 0
        starts, stops = np.clip(bounds, -margin, data.shape[axis] + margin)
        out /= np.maximum(stops - starts, 1).astype(out.dtype).reshape(-1, *[1] * (data.ndim - 1 - axis))
    return out


def _reduce(data: Array, windows: Windows, is_maximum: bool, initial: float) -> Array:
    for axis, bounds in windows.items():
        x = as_3d(data, axis, axis + 1)
        starts, stops = np.clip(bounds, 0, x.shape[1]).astype(np.int64)
        out = np.full((len(x), len(starts), x.shape[2]), initial, x.dtype)
        _reduce_ranges(len(x), x, starts, stops, is_maximum, out)
        data = out.reshape(*data.shape[:axis], len(starts), *data.shape[axis + 1 :])
    return data


@parallel
def _reduce_ranges(begin: int, end: int, x: Array, starts: Array, stops: Array, is_maximum: bool, out: Array) -> None:
    inner = x.shape[2]
    for n in range(begin, end):
        for window in range(len(starts)):
            for k in range(starts[window], stops[window]):
                for i in range(inner):
                    value, so_far = x[n, k, i], out[n, window, i]
                    out[n, window, i] = (value if value > so_far else so_far) if is_maximum else so_far + value
