"""The .params format: a list of arrays with optional names. docs/formats.md describes it."""

from __future__ import annotations

import mmap
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from symbols.core import attrs, limits
from symbols.core.dims import DTYPES, FLOAT32, Array, DType
from symbols.core.errors import FileError, GraphError, located
from symbols.formats.arrays import Allowance, Reader, densify
from symbols.formats.atomic import PathLike, file_errors, replacing
from symbols.formats.kinds import HEAD_BYTES, Kind, kind_of
from symbols.formats.npz import read_npy, read_npz

_LIST_MAGIC = 0x112
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_DENSE, _ROW_SPARSE, _CSR = range(3)  # each is also the number of index arrays that it has


def read_params(path: PathLike, name: PathLike | None = None) -> dict[str, Array] | list[Array]:
    """The arrays of a file, by name if they have names. They are mapped copy-on-write, not read.

    Messages call the file `name`, if that is given.
    """
    with file_errors(name or path), Path(path).open("rb") as file, located(name or path):
        kind = kind_of(file.read(HEAD_BYTES))
        if kind not in (Kind.PARAMS, Kind.ZIP, Kind.NPY):
            raise kind.refusal("a .params file")
        mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        if kind is Kind.PARAMS:
            return _read_list(Reader(mapped))
        return read_npz(file, mapped) if kind is Kind.ZIP else [read_npy(mapped)]


def variable_name(saved_name: str) -> str:
    """Without the `arg:` or `aux:` that a checkpoint puts before it."""
    return saved_name[4:] if saved_name.startswith(("arg:", "aux:")) else saved_name


def _read_list(reader: Reader) -> dict[str, Array] | list[Array]:
    allowance, count = Allowance(), reader.numbers("<u8", 3)[2]
    reader.require(4 * count)
    arrays = [_read_array(reader, allowance) for _ in range(count)]
    name_count = reader.number("<u8")
    if name_count not in (0, count):
        raise FileError(f"it is damaged: it has {count:,} arrays and {name_count:,} names")
    names = [reader.array(np.dtype("u1"), [reader.number("<u8")]).tobytes() for _ in range(name_count)]
    return dict(zip((name.decode(errors="replace") for name in names), arrays)) if names else arrays


def _read_array(reader: Reader, allowance: Allowance) -> Array:
    magic = reader.number("<u4")
    storage = reader.number("<i4") if magic in (_V2, _V3) else _DENSE
    if storage not in (_DENSE, _ROW_SPARSE, _CSR):
        raise FileError(f"it is damaged: before byte {reader.offset:,} it gives the unknown storage type {storage}")
    stored_shape = _read_shape(reader) if storage != _DENSE else []
    shape = _read_shape(reader) if magic in (_V1, _V2, _V3) else _read_shape(reader, magic, "<u4")
    if not shape and magic != _V3:  # an array that was never given a value
        return np.empty(0, FLOAT32)
    reader.numbers("<i4", 2)  # the device that it was on
    dtype = _read_dtype(reader)
    if storage == _DENSE:
        return reader.array(dtype, shape)
    index_types = [(_read_dtype(reader), _read_shape(reader)) for _ in range(storage)]
    values = reader.array(dtype, stored_shape)
    *starts, indices = (reader.array(*each) for each in index_types)
    return densify(shape, values, indices, starts[0] if starts else None, allowance)


def _read_shape(reader: Reader, rank: int | None = None, code: str = "<i8") -> list[int]:
    rank = reader.number("<i4") if rank is None else rank
    if not 0 <= rank <= limits.RANK:
        raise FileError(f"it is damaged: before byte {reader.offset:,} it gives an array {rank:,} dimensions")
    return reader.numbers(code, rank)


def _read_dtype(reader: Reader) -> DType:
    code = reader.number("<i4")
    try:
        return attrs.parse(str(code), DType)
    except GraphError:
        raise FileError(f"it is damaged: before byte {reader.offset:,} it gives the unknown type {code}") from None


def write_params(path: PathLike, arrays: Mapping[str, Array] | Sequence[Array]) -> None:
    names = [name.encode() for name in arrays] if isinstance(arrays, Mapping) else []
    values = list(arrays.values() if isinstance(arrays, Mapping) else arrays)
    with replacing(path) as file:
        file.write(struct.pack("<QQQ", _LIST_MAGIC, 0, len(values)))
        for array in values:
            magic = _V2 if array.ndim and array.size else _V3  # only NumPy mode has scalars and empty arrays
            file.write(struct.pack(f"<Iii{array.ndim}q", magic, _DENSE, array.ndim, *array.shape))
            file.write(struct.pack("<iii", 1, 0, DTYPES.index(array.dtype)))
            file.write(np.ascontiguousarray(array).reshape(-1).data)
        file.write(struct.pack("<Q", len(names)))
        file.writelines(struct.pack("<Q", len(name)) + name for name in names)
