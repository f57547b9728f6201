"""Taking arrays out of untrusted bytes: nothing is allocated until it is known to be there, or within the limit."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from symbols.core import limits
from symbols.core.dims import Array, DType
from symbols.core.errors import FileError


class Reader:
    """A position in a buffer. The arrays it returns are views of that buffer."""

    def __init__(self, buffer: memoryview) -> None:
        self.buffer, self.offset = buffer, 0

    def require(self, byte_count: int) -> None:
        left = len(self.buffer) - self.offset
        if not 0 <= byte_count <= left:
            raise FileError(
                f"it is cut short or damaged: at byte {self.offset:,} it announces {byte_count:,} bytes, "
                f"and {left:,} are left; copy or download it again"
            )

    def array(self, dtype: DType, shape: Sequence[int]) -> Array:
        self.require(byte_count := _byte_count(dtype, shape))
        start, self.offset = self.offset, self.offset + byte_count
        return np.frombuffer(self.buffer[start : self.offset], dtype).reshape(shape)

    def numbers(self, code: str, count: int) -> list[int]:
        return self.array(np.dtype(code), [count]).tolist()

    def number(self, code: str) -> int:
        return self.numbers(code, 1)[0]


class Allowance:
    """How much more may be unpacked from one file."""

    def __init__(self) -> None:
        self.left = limits.UNPACKED_BYTES

    def spend(self, byte_count: int) -> None:
        self.left -= byte_count
        if self.left < 0:
            raise FileError(f"it unpacks to more than the limit of {limits.UNPACKED_BYTES >> 30} GiB")


def densify(shape: Sequence[int], values: Array, indices: Array, starts: Array | None, allowance: Allowance) -> Array:
    """A sparse array as a dense one: `indices` are rows or, with the rows' `starts` (CSR), columns."""
    allowance.spend(_byte_count(values.dtype, shape))
    try:
        dense = np.zeros(shape, values.dtype)
        if starts is None:
            dense[indices] = values
        else:
            dense[np.searchsorted(starts, np.arange(len(values)), side="right") - 1, indices] = values
    except (IndexError, ValueError, TypeError, MemoryError) as error:
        raise FileError(f"a sparse array of shape {tuple(shape)} cannot be made dense: {error}") from None
    return dense


def _byte_count(dtype: DType, shape: Sequence[int]) -> int:
    if len(shape) > limits.RANK or min(shape, default=0) < 0 or math.prod(filter(None, shape)) >> 56:
        raise FileError(f"it is damaged: no array has the shape {tuple(shape[: limits.RANK])}")
    return math.prod(shape) * dtype.itemsize
