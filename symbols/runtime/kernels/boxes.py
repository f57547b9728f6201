"""Non-maximum suppression."""

from __future__ import annotations

import numpy as np

from symbols.core.dims import Array
from symbols.runtime.kernels.jit import floats, serial


def survivors(corners: Array, threshold: float, classes: Array | None = None, limit: int | None = None) -> Array:
    """Return the indices of the boxes to keep, at most ``limit`` of them. The boxes must be sorted, best first.

    A box is dropped if its intersection over union with a kept box of the same class is above ``threshold``.
    """
    sides = floats(corners.T)
    classes = np.zeros(len(corners), np.int64) if classes is None else classes.astype(np.int64)
    areas = np.maximum(sides[2:] - sides[:2], 0).prod(axis=0)
    alive = np.ones(len(corners), np.bool_)
    _suppress(sides, areas, classes, np.float32(threshold), len(corners) if limit is None else limit, alive)
    return np.flatnonzero(alive)[:limit]


@serial
def _suppress(sides: Array, areas: Array, classes: Array, threshold: np.float32, limit: int, alive: Array) -> None:
    left, top, right, bottom = sides[0], sides[1], sides[2], sides[3]
    zero = np.float32(0)
    for i in range(len(alive)):
        if not alive[i]:
            continue
        limit -= 1
        if limit <= 0:
            return
        x1, y1, x2, y2, area, kind = left[i], top[i], right[i], bottom[i], areas[i], classes[i]
        # numba does not check an unsigned index for being negative, so the loop can vectorise.
        for j in range(np.uint64(i + 1), np.uint64(len(alive))):
            width, height = min(x2, right[j]) - max(x1, left[j]), min(y2, bottom[j]) - max(y1, top[j])
            shared = max(width, zero) * max(height, zero)
            alive[j] &= not ((shared / (area + areas[j] - shared) > threshold) & (classes[j] == kind))
