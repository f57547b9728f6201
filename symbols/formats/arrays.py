"""Reading arrays from untrusted bytes. Nothing is allocated until its data is known to exist, or to fit the limit."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from symbols.core import limits
from symbols.core.dims import Array, DType
from symbols.core.errors import FileError
from symbols.formats.kinds import damaged_file

_MAX_ELEMENTS = 1 << 56  # NumPy rejects a shape whose byte count overflows, even if another axis is empty


class Reader:
    """Reads a buffer from start to end. The arrays that it returns are views of the buffer."""

    def __init__(self, buffer: memoryview) -> None:
        self.buffer, self.offset = buffer, 0

    def require(self, byte_count: int) -> None:
        """Raise a `FileError` unless `byte_count` more bytes can be read."""
        left = len(self.buffer) - self.offset
        if not 0 <= byte_count <= left:
            raise damaged_file(f"{byte_count:,} bytes should follow byte {self.offset:,}, but only {left:,} do")

    def array(self, dtype: DType, shape: Sequence[int]) -> Array:
        byte_count = _byte_count(dtype, shape)
        self.require(byte_count)
        start, self.offset = self.offset, self.offset + byte_count
        return np.frombuffer(self.buffer[start : self.offset], dtype).reshape(shape)

    def numbers(self, type_code: str, count: int) -> list[int]:
        return self.array(np.dtype(type_code), [count]).tolist()

    def number(self, type_code: str) -> int:
        return self.numbers(type_code, 1)[0]


class UnpackingBudget:
    """Counts the bytes that are unpacked from one file, and raises a `FileError` past the limit."""

    def __init__(self) -> None:
        self._bytes_left = limits.UNPACKED_BYTES

    def spend(self, byte_count: int) -> None:
        self._bytes_left -= byte_count
        if self._bytes_left < 0:
            raise FileError(
                f"the file unpacks to more than the limit of {limits.UNPACKED_BYTES >> 30} GiB; "
                "if it is not damaged, unpack only the model's files, or save its arrays dense and uncompressed"
            )


def densify(
    shape: Sequence[int], values: Array, indices: Array, row_starts: Array | None, budget: UnpackingBudget
) -> Array:
    """Convert a sparse array to a dense one. `indices` are columns if there are `row_starts` (CSR), or else rows."""
    budget.spend(_byte_count(values.dtype, shape))
    try:
        dense = np.zeros(shape, values.dtype)
        if row_starts is None:
            dense[indices] = values
        else:
            rows = np.searchsorted(row_starts, np.arange(len(values)), side="right") - 1
            dense[rows, indices] = values
    except (IndexError, ValueError, TypeError, MemoryError) as error:
        raise damaged_file(f"a sparse array of shape {tuple(shape)} cannot be made dense: {error}") from None
    return dense


def _byte_count(dtype: DType, shape: Sequence[int]) -> int:
    nonzero_sizes = [size for size in shape if size != 0]
    if len(shape) > limits.RANK or min(shape, default=0) < 0 or math.prod(nonzero_sizes) >= _MAX_ELEMENTS:
        raise damaged_file(f"{tuple(shape[: limits.RANK])} is not a valid shape")
    return math.prod(shape) * dtype.itemsize
