"""Memory for tensors, reused once they are dead, and the layouts in which they lie there.

An array always has the shape that the graph gives it. Its layout is in its strides alone, so any operator can read it.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from symbols.core.dims import Array, DType
from symbols.runtime.kernels.simd.memory import CACHE_LINE, allocate

_BYTE = np.dtype(np.uint8)


def is_channels_last(array: Array) -> bool:
    return array.ndim > 2 and array.shape[1] > 1 and array.strides[1] == array.itemsize


def physical(array: Array, channels_last: bool) -> Array:
    """The view that is contiguous if the array has that layout."""
    return array.transpose(0, *range(2, array.ndim), 1) if channels_last else array


class Pool:
    """Lends blocks while a plan is made, in the order in which it will run. All views of a block share its claims."""

    def __init__(self) -> None:
        self._blocks: dict[int, Array] = {}
        self._claims = Counter[int]()
        self._free = defaultdict[int, list[Array]](list)

    def take(self, shape: Sequence[int], dtype: DType, channels_last: bool) -> Array:
        """An array with one claim on it."""
        size = int(math.prod(shape)) * dtype.itemsize
        # Few sizes make for much reuse, and the part of a block that is never touched takes no memory.
        rounded = max(1 << (size - 1).bit_length(), CACHE_LINE)
        free = self._free[rounded] or self._free[2 * rounded] or self._free[4 * rounded]
        block = free.pop() if free else allocate([rounded], _BYTE)
        self._blocks[id(block.base)] = block
        self.claim(block, 1)
        flat = block[:size].view(dtype)
        return (
            np.moveaxis(flat.reshape(shape[0], *shape[2:], shape[1]), -1, 1) if channels_last else flat.reshape(shape)
        )

    def claim(self, array: Array, count: int) -> None:
        """Add claims on the array's block, or with a negative count give them up."""
        key = id(array.base)
        self._claims[key] += count
        if key in self._blocks and not self._claims[key]:
            self._free[len(self._blocks[key])].append(self._blocks[key])
