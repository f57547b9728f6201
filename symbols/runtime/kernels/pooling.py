"""Pooling. A window is a range along each axis, so the axes are reduced one after another."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from symbols.core.dims import Array
from symbols.runtime.kernels.jit import around, kernel, prange

Windows = Mapping[int, tuple[Array, Array]]
"""For each pooled axis, where the windows start and stop. Whatever lies outside the data is left out."""


def maximum(data: Array, windows: Windows) -> Array:
    """An empty window gives the lowest finite number."""
    return _reduce(data, windows, True, float(np.finfo(data.dtype).min))


def total(data: Array, windows: Windows) -> Array:
    return _reduce(data, windows, False, 0.0)


def mean(data: Array, windows: Windows, margins: Mapping[int, int] | None = None) -> Array:
    """Along each axis, up to its margin of what lies outside the data counts as zeros. An empty window gives 0."""
    out = total(data, windows)
    for axis, bounds in windows.items():
        margin = margins[axis] if margins else 0
        starts, stops = np.clip(bounds, -margin, data.shape[axis] + margin)
        out /= np.maximum(stops - starts, 1).astype(out.dtype).reshape(-1, *[1] * (data.ndim - 1 - axis))
    return out


def _reduce(data: Array, windows: Windows, is_maximum: bool, initial: float) -> Array:
    for axis, bounds in windows.items():
        x = around(data, axis, axis + 1)
        starts, stops = np.clip(bounds, 0, x.shape[1]).astype(np.int64)
        out = np.full((len(x), len(starts), x.shape[2]), initial, x.dtype)
        _reduce_ranges(x, starts, stops, is_maximum, out)
        data = out.reshape(*data.shape[:axis], len(starts), *data.shape[axis + 1 :])
    return data


@kernel
def _reduce_ranges(x: Array, starts: Array, stops: Array, is_maximum: bool, out: Array) -> None:
    outer, _, inner = x.shape
    for n in prange(outer):
        for window in range(len(starts)):
            for k in range(starts[window], stops[window]):
                for i in range(inner):
                    value, so_far = x[n, k, i], out[n, window, i]
                    out[n, window, i] = (value if value > so_far else so_far) if is_maximum else so_far + value
