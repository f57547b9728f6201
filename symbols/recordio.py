"""`mx.recordio`: reads the `.rec` files in which MXNet stores data sets."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from symbols.core.dims import Array
from symbols.core.errors import FileError, inference_only
from symbols.formats.atomic import PathLike
from symbols.formats.images import decode_image

__all__ = ["IRHeader", "MXIndexedRecordIO", "MXRecordIO", "unpack", "unpack_img"]

# A record is stored in parts. Each has the magic number, a word with its kind and length, and data padded to 4 bytes.
# Wherever the data contains the magic number, the writer leaves it out and starts a new part.
_MAGIC = struct.pack("<I", 0xCED7230A)
_LENGTH_BITS = 29
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_IMAGE_HEADER = struct.Struct("<IfQQ")


class IRHeader(NamedTuple):
    """The header of an image record. If `flag` is positive, `label` is an array of that many numbers."""

    flag: int
    label: float | Array
    id: int
    id2: int


class MXRecordIO:
    """Reads the records of a `.rec` file in order. `flag` must be "r"."""

    def __init__(self, uri: PathLike, flag: str) -> None:
        if flag != "r":
            raise inference_only(f"opening a record file with flag {flag!r}")
        self.uri = uri
        self.open()

    def open(self) -> None:
        try:
            self._file = open(self.uri, "rb")  # noqa: SIM115  (it stays open until `close`)
        except OSError as error:
            raise FileError(f"cannot read {self.uri}: {error.strerror}") from None

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def reset(self) -> None:
        """Goes back to the first record."""
        self._file.seek(0)

    def tell(self) -> int:
        """Returns the offset of the next record."""
        return self._file.tell()

    def read_at(self, offset: int) -> bytes:
        """Return the record that starts at `offset`."""
        self._file.seek(offset)
        record = self.read()
        if record is None:
            raise FileError(f"{self.uri} ends before byte {offset}; check that the index belongs to this file")
        return record

    def read(self) -> bytes | None:
        """Returns the next record, or `None` at the end of the file."""
        if not self._file.peek(1):
            return None
        parts, kind = [], _FIRST
        while kind in (_FIRST, _MIDDLE):
            if self._read_exactly(4) != _MAGIC:
                raise FileError(f"{self.uri} has no record at byte {self.tell() - 4}; check that it is a .rec file")
            kind, length = divmod(int.from_bytes(self._read_exactly(4), "little"), 1 << _LENGTH_BITS)
            parts.append(self._read_exactly(length))
            self._file.seek(-length % 4, os.SEEK_CUR)
        return _MAGIC.join(parts)

    def _read_exactly(self, size: int) -> bytes:
        data = self._file.read(size)
        if len(data) < size:
            raise FileError(f"{self.uri} ends in the middle of a record; copy the file again")
        return data


class MXIndexedRecordIO(MXRecordIO):
    """Reads records by key. Each line of the `.idx` file has a key and the offset of its record."""

    def __init__(self, idx_path: PathLike, uri: PathLike, flag: str, key_type: Callable[[str], Hashable] = int) -> None:
        super().__init__(uri, flag)
        try:
            rows = [line.split("\t") for line in Path(idx_path).read_text("utf-8-sig").splitlines() if line.strip()]
            self.idx = {key_type(key): int(offset) for key, offset in rows}
        except OSError as error:
            raise FileError(f"cannot read {idx_path}: {error.strerror}") from None
        except ValueError:
            raise FileError(f"{idx_path} is not an index: each line must have a key, a tab and an offset") from None
        self.keys = list(self.idx)

    def seek(self, idx: Hashable) -> None:
        """Moves to the record with the key `idx`."""
        self._file.seek(self.idx[idx])

    def read_idx(self, idx: Hashable) -> bytes:
        """Returns the record with the key `idx`."""
        return self.read_at(self.idx[idx])


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """Splits an image record into its header and the encoded image."""
    try:
        header, data = IRHeader(*_IMAGE_HEADER.unpack_from(s)), s[_IMAGE_HEADER.size :]
        labels = np.frombuffer(data, "<f4", header.flag)
    except (struct.error, ValueError):
        raise FileError(f"a record of {len(s)} bytes is too short for its header, so it is not an image") from None
    return (header._replace(label=labels) if header.flag else header), data[labels.nbytes :]


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, Array]:
    """Splits an image record into its header and its pixels, which are in OpenCV's BGR order.

    `iscolor` is 1 for three channels, 0 for a grey image with no channel axis, and -1 for whichever was stored.
    """
    header, data = unpack(s)
    pixels = decode_image(data, None if iscolor < 0 else "RGB" if iscolor else "L", upright=iscolor >= 0)
    if pixels.ndim == 3:
        pixels[..., :3] = pixels[..., 2::-1]
    return header, pixels
