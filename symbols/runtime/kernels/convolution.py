"""Convolution as a matrix product with the windows' contents, which are laid out a bounded number at a time.

Data is (batch, channels, *sizes). A row is the windows that differ only in their position along the last axis.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from symbols.core.dims import Array
from symbols.runtime.kernels.jit import floats, kernel, prange

_BUFFER_ELEMENTS = 1 << 21

Geometry = tuple[Sequence[int], ...]
"""Along each axis: the window's size, stride and dilation, the padding before the data, and the number of windows."""


def convolve(data: Array, weight: Array, groups: int, geometry: Geometry) -> Array:
    """`weight` is (filters, channels / groups, *window)."""
    x, counts = floats(data), geometry[-1]
    filters = weight.astype(x.dtype, copy=False).reshape(groups, len(weight) // groups, -1)
    out = np.empty((*filters.shape[:2], len(x) * math.prod(counts)), x.dtype)
    for positions, columns in _batches(x, geometry):
        _copy(x, geometry, positions, columns)
        np.matmul(filters, columns.reshape(groups, -1, columns.shape[1]), out=out[:, :, positions])
    return out.reshape(len(weight), len(x), *counts).swapaxes(0, 1)


def deconvolve(data: Array, weight: Array, groups: int, geometry: Geometry, sizes: Sequence[int]) -> Array:
    """The transpose of `convolve` on data of the given sizes: each position of `data` is a window of the result."""
    x = floats(data.swapaxes(0, 1)).reshape(groups, len(weight) // groups, data.size // len(weight))
    filters = weight.astype(x.dtype, copy=False).reshape(*x.shape[:2], -1).swapaxes(1, 2)
    out = np.zeros((len(data), groups * weight.shape[1], *sizes), x.dtype)
    for positions, columns in _batches(out, geometry):
        np.matmul(filters, x[:, :, positions], out=columns.reshape(groups, -1, columns.shape[1]))
        _copy(out, geometry, positions, columns, backwards=True)
    return out


def unfold(data: Array, geometry: Geometry) -> Array:
    """All windows at once, as (batch, channels * window, positions)."""
    x, window, count = floats(data), math.prod(geometry[0]), math.prod(geometry[-1])
    columns = np.empty((x.shape[1] * window, len(x) * count), x.dtype)
    _copy(x, geometry, slice(0, None), columns)
    return columns.reshape(len(columns), len(x), count).swapaxes(0, 1)


def _batches(image: Array, geometry: Geometry) -> Iterator[tuple[slice, Array]]:
    """Some whole rows of window positions, and a buffer with a column for each."""
    height, counts = image.shape[1] * math.prod(geometry[0]), geometry[-1]
    total, step = len(image) * math.prod(counts), max(_BUFFER_ELEMENTS // (height * counts[-1]), 1) * counts[-1]
    buffer = np.empty(height * min(step, total), image.dtype)
    for start in range(0, total, step):
        width = min(step, total - start)
        yield slice(start, start + width), buffer[: height * width].reshape(height, width)


def _copy(image: Array, geometry: Geometry, positions: slice, columns: Array, backwards: bool = False) -> None:
    """Fill the columns from the image or, backwards, add them to it. One kernel for three axes serves fewer too."""
    missing = 5 - image.ndim
    table = np.array([[unit] * missing + list(row) for unit, row in zip((1, 1, 1, 0, 1), geometry)], np.int64)
    volume = image.reshape(*image.shape[:2], *[1] * missing, *image.shape[2:])
    width = geometry[-1][-1]
    rows = columns.reshape(len(columns), columns.shape[1] // width, width)
    _copy_rows(volume, table, positions.start // width, rows, backwards)


@kernel
def _copy_rows(image: Array, table: Array, first_row: int, columns: Array, backwards: bool) -> None:
    _, channels, depth, height, width = image.shape
    window, stride, dilate, pad, counts = table[0], table[1], table[2], table[3], table[4]
    taps, step = window[0] * window[1] * window[2], stride[2]
    for c in prange(channels):
        for tap in range(taps):
            front = tap // (window[1] * window[2]) * dilate[0] - pad[0]
            top = tap // window[2] % window[1] * dilate[1] - pad[1]
            left = tap % window[2] * dilate[2] - pad[2]
            # The windows of a row in which this tap meets the image and not the padding.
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
                    elif step == 1:  # said apart, so that it vectorises
                        for i in range(len(line)):
                            line[i] = pixels[i]
                    else:
                        for i in range(len(line)):
                            line[i] = pixels[i * step]
