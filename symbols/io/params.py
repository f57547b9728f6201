"""The .params format: a list of arrays with optional names. docs/formats.md describes it."""

from __future__ import annotations

import math
import mmap
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from symbols.dims import DTYPES, Array
from symbols.errors import FileError, located
from symbols.io.atomic import PathLike, file_errors, replacing

_LIST_MAGIC = 0x112
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA


class _Reader:
    def __init__(self, buffer: mmap.mmap) -> None:
        self.buffer, self.offset = buffer, 0

    def array(self, dtype: np.dtype, shape: Sequence[int]) -> Array:
        count = math.prod(shape)
        array = np.frombuffer(self.buffer, dtype, count, self.offset).reshape(shape)
        self.offset += array.nbytes
        return array

    def numbers(self, code: str, count: int) -> list[int]:
        return self.array(np.dtype(code), [count]).tolist()

    def number(self, code: str) -> int:
        return self.numbers(code, 1)[0]

    def tensor(self) -> Array:
        magic = self.number("<u4")
        if magic in (_V2, _V3):
            self.number("<i4")
        shape = self.numbers("<i8", self.number("<i4")) if magic in (_V1, _V2, _V3) else self.numbers("<u4", magic)
        return self.array(DTYPES[self.numbers("<i4", 3)[2]], shape)


def read_params(path: PathLike) -> dict[str, Array] | list[Array]:
    """The arrays of a file, by name if they have names. They are mapped copy-on-write, not read."""
    with file_errors(path), Path(path).open("rb") as file, located(path):
        reader = _Reader(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        magic, _, count = reader.numbers("<u8", 3)
        if magic != _LIST_MAGIC:
            raise FileError("this is not a .params file")
        arrays = [reader.tensor() for _ in range(count)]
        names = [bytes(reader.numbers("u1", reader.number("<u8"))).decode() for _ in range(reader.number("<u8"))]
    return dict(zip(names, arrays)) if names else arrays


def write_params(path: PathLike, arrays: Mapping[str, Array] | Sequence[Array]) -> None:
    names = [name.encode() for name in arrays] if isinstance(arrays, Mapping) else []
    values = list(arrays.values() if isinstance(arrays, Mapping) else arrays)
    with replacing(path) as file:
        file.write(struct.pack("<QQQ", _LIST_MAGIC, 0, len(values)))
        for array in values:
            magic = _V2 if array.ndim and array.size else _V3  # only NumPy mode has scalars and empty arrays
            file.write(struct.pack(f"<Iii{array.ndim}q", magic, 0, array.ndim, *array.shape))
            file.write(struct.pack("<iii", 1, 0, DTYPES.index(array.dtype)))
            file.write(np.ascontiguousarray(array).reshape(-1).data)
        file.write(struct.pack("<Q", len(names)))
        file.writelines(struct.pack("<Q", len(name)) + name for name in names)
