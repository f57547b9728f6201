"""Writing files whole or not at all."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from symbols.core.errors import FileError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def file_errors(path: PathLike) -> Iterator[None]:
    """Report the operating system's complaints as ours, under the name that the user knows."""
    try:
        yield
    except OSError as error:
        raise FileError(f"{path}: {error.strerror or error}") from error


@contextmanager
def drafting(path: PathLike) -> Iterator[Path]:
    """A path to write in place of `path`. If all goes well it takes that place, with any file written beside it.

    Arrays that are mapped from a replaced file stay valid.
    """
    with file_errors(f"cannot write {path}"):
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise FileError(f"cannot write {path}: it is a folder or a device; name a file")
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            yield draft
            for file in sorted(draft.parent.iterdir(), key=draft.__eq__):  # last, since it refers to the others
                file.replace(target.with_name(file.name))


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is complete."""
    with drafting(path) as draft, draft.open("wb") as file:
        yield file
