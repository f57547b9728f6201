"""Listing the files in a folder or an archive, and in the archives inside those."""

from __future__ import annotations

import functools
import os
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from symbols.core import limits
from symbols.core.errors import FileError, located
from symbols.formats.arrays import Allowance
from symbols.formats.atomic import file_errors
from symbols.formats.kinds import HEAD_BYTES, Kind, kind_of
from symbols.formats.npz import ZIP_ERRORS


@dataclass(frozen=True)
class File:
    name: Path
    """What the user knows it by. A member of an archive is named as if the archive were a folder."""
    path: Path
    """Where it can be read."""

    @functools.cached_property
    def kind(self) -> Kind:
        with file_errors(self.name), self.path.open("rb") as file:
            return kind_of(file.read(HEAD_BYTES))

    @functools.cached_property
    def is_archive(self) -> bool:
        """Told by its content. An .npz file is a zip too, and counts as weights."""
        if self.kind is not Kind.ZIP or self.name.suffix in (".params", ".npz"):
            return self.kind is Kind.TAR
        with _archive_errors(self), zipfile.ZipFile(self.path) as archive:
            return not all(name.endswith(".npy") for name in archive.namelist())


def files_in(folder: Path) -> list[File]:
    with file_errors(folder):
        return [File(path, path) for path in sorted(folder.iterdir()) if not _is_litter(path.name) and path.is_file()]


def files_below(folder: Path) -> list[File]:
    files = list[File]()
    for parent, folders, _ in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += files_in(Path(parent))
        if len(files) > limits.FILES:
            raise FileError(f"{folder}: it holds more than the limit of {limits.FILES:,} files")
    return files


class Unpacker:
    """Unpacks into a scratch folder, under made-up names: a member's own never decides where it is written."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._allowance, self._count = scratch, Allowance(), 0

    def expand(self, file: File, depth: int = 0) -> list[File]:
        """The file itself or, for an archive, all that is in it."""
        if not file.is_archive:
            return [file]
        with _archive_errors(file), located(file.name):
            if depth > limits.ARCHIVE_NESTING:
                raise FileError(f"archives are nested deeper than the limit of {limits.ARCHIVE_NESTING}")
            members = {
                name: File(file.name / name.lstrip("/"), self._store(data)) for name, data in self._members(file)
            }
        return [inner for member in members.values() for inner in self.expand(member, depth + 1)]

    def _members(self, file: File) -> Iterator[tuple[str, IO[bytes]]]:
        """Regular files only: links and devices are passed over."""
        if file.kind is Kind.ZIP:
            with zipfile.ZipFile(file.path) as archive:
                self._admit(len(archive.infolist()), sum(each.file_size for each in archive.infolist()))
                for each in archive.infolist():
                    if not each.filename.endswith("/") and not _is_litter(Path(each.filename).name):
                        yield each.filename, archive.open(each)
        elif tarfile.is_tarfile(file.path):  # and not just some compressed file
            with tarfile.open(file.path) as tar:
                for member in tar:
                    self._admit(1, member.size)
                    if member.isfile() and not _is_litter(Path(member.name).name) and (data := tar.extractfile(member)):
                        yield member.name, data

    def _admit(self, count: int, byte_count: int) -> None:
        self._allowance.spend(byte_count)
        self._count += count
        if self._count > limits.FILES:
            raise FileError(f"it holds more than the limit of {limits.FILES:,} files")

    def _store(self, data: IO[bytes]) -> Path:
        with data, tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as file:
            shutil.copyfileobj(data, file)
        return Path(file.name)


@contextmanager
def _archive_errors(file: File) -> Iterator[None]:
    try:
        with file_errors(file.name):
            yield
    except (tarfile.TarError, *ZIP_ERRORS) as error:
        raise FileError(f"{file.name}: the archive is cut short or damaged ({error}); download it again") from None


def _is_litter(name: str) -> bool:
    """macOS adds a `._x` for each file `x` that it packs or copies, and a damaged member may have no name."""
    return name.startswith("._") or not name
