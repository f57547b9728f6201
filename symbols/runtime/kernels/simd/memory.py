"""Arrays as the kernels need them, and tables of places within them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from symbols.core.dims import FLOAT32, INT64, Array, DType

CACHE_LINE = 64
_SLACK = 4 * CACHE_LINE  # the widest load


def allocate(shape: Sequence[int], dtype: DType = FLOAT32) -> Array:
    """Zeros that start on a cache line, and past whose end a vector can be read."""
    size = math.prod(shape) * dtype.itemsize
    block = np.zeros(size + CACHE_LINE + _SLACK, np.uint8)
    start = -address(block) % CACHE_LINE
    return block[start : start + size].view(dtype).reshape(shape)


def stored(values: Array) -> Array:
    """A float32 copy that kernels can read."""
    array = allocate(values.shape)
    array[...] = values
    return array


def address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def steps(array: Array) -> tuple[int, ...]:
    """Its strides, in elements."""
    return tuple(stride // array.itemsize for stride in array.strides)


def offsets(shape: Sequence[int], strides: Sequence[int]) -> Array:
    """Where each element of a strided block lies, in row-major order."""
    table = np.zeros(1, INT64)
    for size, stride in zip(shape, strides, strict=True):
        table = (table[:, None] + np.arange(size, dtype=INT64) * stride).ravel()
    return table
