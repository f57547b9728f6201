"""The layout of the workspace: the one block of memory that holds all the tensors of a call.

A tensor always has the shape that the graph gives it. Whether its channels come last in memory shows only in its
strides, so every operator can read it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symbols.core.dims import Array, DType
from symbols.runtime.kernels.simd.memory import BYTE, CACHE_LINE, address, allocate, ceil_div


def is_channels_last(array: Array) -> bool:
    return array.ndim > 2 and array.shape[1] > 1 and array.strides[1] == array.itemsize


def in_memory_order(array: Array, channels_last: bool) -> Array:
    """Return the view of an array that is contiguous if the array has the given layout."""
    return array.transpose(0, *range(2, array.ndim), 1) if channels_last else array


class Slot(NamedTuple):
    """The position of an array in every workspace."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: DType

    def view(self, workspace: Array) -> Array:
        return np.ndarray(self.shape, self.dtype, workspace, self.offset, self.strides)


@dataclass
class _Block:
    memory: Array
    users: int = 0
    used_bytes: int = 0
    offset: int = 0


class Allocator:
    """Assigns memory while a plan is built, in the order in which the plan will run, and reuses it once it is free.

    It hands out real arrays, so that rules can slice and reshape them with NumPy. These stand in for parts of the
    workspace: their contents mean nothing, and ``finish`` converts their addresses into offsets.
    """

    def __init__(self) -> None:
        self._blocks: dict[int, _Block] = {}
        self._free = defaultdict[int, list[_Block]](list)

    def take(self, shape: Sequence[int], dtype: DType, channels_last: bool = False) -> Array:
        """Return an array that has one user."""
        size = int(math.prod(shape)) * dtype.itemsize
        # Rounding to powers of two makes reuse likely. The workspace only gets the part of a block that is used.
        capacity = max(1 << (size - 1).bit_length(), CACHE_LINE)
        free = self._free[capacity] or self._free[2 * capacity] or self._free[4 * capacity]
        block = free.pop() if free else _Block(allocate([capacity], BYTE))
        block.users, block.used_bytes = 1, max(block.used_bytes, size)
        self._blocks[id(block.memory.base)] = block
        flat = block.memory[:size].view(dtype)
        if channels_last:
            return np.moveaxis(flat.reshape(shape[0], *shape[2:], shape[1]), -1, 1)
        return flat.reshape(shape)

    def add_users(self, array: Array, count: int) -> None:
        """Change the number of users of an array. All views of a block share one count, and at 0 the block is free."""
        block = self._blocks[id(array.base)]
        block.users += count
        if not block.users:
            self._free[len(block.memory)].append(block)

    def has_one_user(self, array: Array) -> bool:
        block = self._blocks.get(id(array.base))
        return block is not None and block.users == 1

    def finish(self) -> int:
        """Place the blocks one after another, and return the size of the workspace in bytes."""
        size = 0
        for block in self._blocks.values():
            block.offset = size
            size += ceil_div(block.used_bytes, CACHE_LINE) * CACHE_LINE
        return size

    def offset(self, array: Array) -> int | None:
        """After ``finish``, return an array's offset in the workspace, or ``None`` if it is not from ``take``."""
        block = self._blocks.get(id(array.base))
        return None if block is None else block.offset + address(array) - address(block.memory)

    def locate(self, array: Array) -> Slot | Array:
        """After ``finish``, return an array's slot, or the array itself if it is not from ``take``."""
        offset = self.offset(array)
        return array if offset is None else Slot(offset if array.size else 0, array.shape, array.strides, array.dtype)
