"""Pooling over the bins of regions of interest.

``planes`` holds the images, with the shape (planes, height, width, channels). For each bin, ``plane`` is the index of
its image, or negative to skip the bin. Positions, steps and counts are (x, y) pairs.
"""

from __future__ import annotations

import numpy as np

from symbols.core.dims import INT64, Array, DType
from symbols.runtime.kernels.jit import floats, parallel


def _flat_pairs(plane: Array, pairs: Array, dtype: DType) -> Array:
    return floats(np.broadcast_to(pairs, (*plane.shape, 2)).reshape(-1, 2), dtype)


def reduce_windows(planes: Array, plane: Array, start: Array, stop: Array, is_max: bool) -> Array:
    """Return the maximum or the mean of the pixels from ``start`` up to ``stop``. An empty bin gives 0."""
    planes, limits = floats(planes), planes.shape[2:0:-1]
    start, stop = (_flat_pairs(plane, np.nan_to_num(each).clip(0, limits), INT64) for each in (start, stop))
    out = np.zeros((plane.size, planes.shape[3]), planes.dtype)
    _reduce_windows(len(out), planes, floats(plane.ravel(), INT64), start, stop, is_max, out)
    return out.reshape(*plane.shape, planes.shape[3])


@parallel
def _reduce_windows(
    begin: int, end: int, planes: Array, plane: Array, start: Array, stop: Array, is_max: bool, out: Array
) -> None:
    channels = out.shape[1]
    for at in range(begin, end):
        p, width, height = plane[at], stop[at, 0] - start[at, 0], stop[at, 1] - start[at, 1]
        if p < 0 or width <= 0 or height <= 0:
            continue
        for c in range(channels):
            out[at, c] = -np.inf if is_max else 0
        share = 1 / (width * height)
        for y in range(start[at, 1], stop[at, 1]):
            for x in range(start[at, 0], stop[at, 0]):
                for c in range(channels):
                    pixel = planes[p, y, x, c]
                    out[at, c] = max(out[at, c], pixel) if is_max else out[at, c] + pixel * share


def average_samples(
    planes: Array, plane: Array, first: Array, step: Array, counts: Array, margin: float, inside_only: bool
) -> Array:
    """Return the mean of a grid of bilinear samples, which starts at ``first``.

    A sample up to ``margin`` outside the image is moved to its edge. A sample further out counts as 0, or is left out
    of the mean if ``inside_only`` is set.
    """
    planes = floats(planes)
    first, step, counts = (_flat_pairs(plane, each, planes.dtype) for each in (first, step, counts))
    out = np.zeros((plane.size, planes.shape[3]), planes.dtype)
    _average_samples(
        len(out), planes, floats(plane.ravel(), INT64), first, step, counts, float(margin), inside_only, out
    )
    return out.reshape(*plane.shape, planes.shape[3])


@parallel
def _average_samples(
    begin: int,
    end: int,
    planes: Array,
    plane: Array,
    first: Array,
    step: Array,
    counts: Array,
    margin: float,
    inside_only: bool,
    out: Array,
) -> None:
    _, height, width, channels = planes.shape
    for at in range(begin, end):
        p, inside = plane[at], 0
        if p < 0 or not 0 < counts[at, 0] * counts[at, 1] < np.inf:
            continue
        for i in range(int(counts[at, 1])):
            y = first[at, 1] + i * step[at, 1]
            if not -margin <= y <= height - 1 + margin:
                continue
            for j in range(int(counts[at, 0])):
                x = first[at, 0] + j * step[at, 0]
                if not -margin <= x <= width - 1 + margin:
                    continue
                inside += 1
                row, column = min(max(y, 0), height - 1), min(max(x, 0), width - 1)
                top, left = int(row), int(column)
                bottom, right = min(top + 1, height - 1), min(left + 1, width - 1)
                down, across = out.dtype.type(row - top), out.dtype.type(column - left)
                for c in range(channels):
                    upper = planes[p, top, left, c] + across * (planes[p, top, right, c] - planes[p, top, left, c])
                    lower = planes[p, bottom, left, c] + across * (
                        planes[p, bottom, right, c] - planes[p, bottom, left, c]
                    )
                    out[at, c] += upper + down * (lower - upper)
        share = 1 / (max(inside, 1) if inside_only else counts[at, 0] * counts[at, 1])
        for c in range(channels):
            out[at, c] *= share
