"""Convolution by im2col: the contents of each window become a column of a matrix, which is multiplied by the filters.

Data has the shape (batch, channels, *sizes). To bound memory, the matrix is built a few rows of windows at a time. A
row is all the windows that differ only in their position along the last axis.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from symbols.core.dims import Array
from symbols.runtime.kernels.jit import floats, parallel

_BUFFER_ELEMENTS = 1 << 21

Geometry = tuple[Sequence[int], ...]
"""Five sequences with one entry per axis: window size, stride, dilation, leading padding, and number of windows."""


def convolve(data: Array, weight: Array, groups: int, geometry: Geometry) -> Array:
    """Convolve the data with ``weight``, which has the shape (filters, channels / groups, *window)."""
    x, counts = floats(data), geometry[-1]
    filters = weight.astype(x.dtype, copy=False).reshape(groups, len(weight) // groups, -1)
    out = np.empty((*filters.shape[:2], len(x) * math.prod(counts)), x.dtype)
    for positions, columns in _chunks(x, geometry):
        _copy(x, geometry, positions, columns)
        np.matmul(filters, columns.reshape(groups, -1, columns.shape[1]), out=out[:, :, positions])
    return out.reshape(len(weight), len(x), *counts).swapaxes(0, 1)


def deconvolve(data: Array, weight: Array, groups: int, geometry: Geometry, sizes: Sequence[int]) -> Array:
    """Apply the transpose of ``convolve``: each position of ``data`` is spread over one window of the result."""
    x = floats(data.swapaxes(0, 1)).reshape(groups, len(weight) // groups, data.size // len(weight))
    filters = weight.astype(x.dtype, copy=False).reshape(*x.shape[:2], -1).swapaxes(1, 2)
    out = np.zeros((len(data), groups * weight.shape[1], *sizes), x.dtype)
    for positions, columns in _chunks(out, geometry):
        np.matmul(filters, x[:, :, positions], out=columns.reshape(groups, -1, columns.shape[1]))
        _copy(out, geometry, positions, columns, backwards=True)
    return out


def unfold(data: Array, geometry: Geometry) -> Array:
    """Return the contents of all windows, with the shape (batch, channels * window, positions)."""
    x, window, count = floats(data), math.prod(geometry[0]), math.prod(geometry[-1])
    columns = np.empty((x.shape[1] * window, len(x) * count), x.dtype)
    _copy(x, geometry, slice(0, None), columns)
    return columns.reshape(len(columns), len(x), count).swapaxes(0, 1)


def _chunks(image: Array, geometry: Geometry) -> Iterator[tuple[slice, Array]]:
    """Yield ranges of window positions, in whole rows, each with a buffer that has one column per position."""
    height, counts = image.shape[1] * math.prod(geometry[0]), geometry[-1]
    total, step = len(image) * math.prod(counts), max(_BUFFER_ELEMENTS // (height * counts[-1]), 1) * counts[-1]
    buffer = np.empty(height * min(step, total), image.dtype)
    for start in range(0, total, step):
        width = min(step, total - start)
        yield slice(start, start + width), buffer[: height * width].reshape(height, width)


def _copy(image: Array, geometry: Geometry, positions: slice, columns: Array, backwards: bool = False) -> None:
    """Fill the columns from the image or, if ``backwards``, add them to it. Images are treated as 3-D volumes."""
    missing = 5 - image.ndim
    table = np.array([[unit] * missing + list(row) for unit, row in zip((1, 1, 1, 0, 1), geometry)], np.int64)
    volume = image.reshape(*image.shape[:2], *[1] * missing, *image.shape[2:])
    width = geometry[-1][-1]
    rows = columns.reshape(len(columns), columns.shape[1] // width, width)
    _copy_rows(image.shape[1], volume, table, positions.start // width, rows, backwards)


@parallel
def _copy_rows(
    begin: int, end: int, image: Array, table: Array, first_row: int, columns: Array, backwards: bool
) -> None:
    depth, height, width = image.shape[2:]
    window, stride, dilate, pad, counts = table[0], table[1], table[2], table[3], table[4]
    taps, step = window[0] * window[1] * window[2], stride[2]
    for c in range(begin, end):
        for tap in range(taps):
            front = tap // (window[1] * window[2]) * dilate[0] - pad[0]
            top = tap // window[2] % window[1] * dilate[1] - pad[1]
            left = tap % window[2] * dilate[2] - pad[2]
            # In the windows start:stop of each row, this tap lies in the image and not in the padding.
            start, stop = max(-(left // step), 0), min((width - 1 - left) // step + 1, counts[2])
            lines = columns[c * taps + tap]
            for row in range(len(lines)):
                plane, y = divmod(first_row + row, counts[1])
                n, z = divmod(plane, counts[0])
                z, y = z * stride[0] + front, y * stride[1] + top
                inside = 0 <= z < depth and 0 <= y < height and start < stop
                if not backwards:
                    for i in range(counts[2]):
                        lines[row, i] = 0
                if inside:
                    pixels, line = image[n, c, z, y, start * step + left :], lines[row, start:stop]
                    if backwards:
                        for i in range(len(line)):
                            pixels[i * step] += line[i]
                    elif step == 1:  # a separate loop, so that it vectorises
                        for i in range(len(line)):
                            line[i] = pixels[i]
                    else:
                        for i in range(len(line)):
                            line[i] = pixels[i * step]
