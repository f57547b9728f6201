"""Allocation of arrays for the kernels, and tables of offsets into them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from symbols.core.dims import FLOAT32, INT64, Array, DType

BYTE = np.dtype(np.uint8)
CACHE_LINE = 64
_SLACK = 4 * CACHE_LINE  # the widest load


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def allocate(shape: Sequence[int], dtype: DType = FLOAT32) -> Array:
    """Return zeros that start on a cache line. A vector load may safely run past their end."""
    size = math.prod(shape) * dtype.itemsize
    block = np.zeros(size + CACHE_LINE + _SLACK, BYTE)
    start = -address(block) % CACHE_LINE
    return block[start : start + size].view(dtype).reshape(shape)


def padded_copy(values: Array) -> Array:
    """Return a float32 copy that kernels can read."""
    array = allocate(values.shape)
    array[...] = values
    return array


def address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def steps(array: Array) -> tuple[int, ...]:
    """Return an array's strides in elements, not bytes."""
    return tuple(stride // array.itemsize for stride in array.strides)


def offsets(shape: Sequence[int], strides: Sequence[int]) -> Array:
    """Return the offset of every element of a strided block, in row-major order."""
    table = np.zeros(1, INT64)
    for size, stride in zip(shape, strides, strict=True):
        table = (table[:, None] + np.arange(size, dtype=INT64) * stride).ravel()
    return table
