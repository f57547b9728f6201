"""File locks, and temporary folders that a later run removes if their owner was killed."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_PREFIX = ".mx2onnx-"
_RETRY_SECONDS = 0.01

if sys.platform == "win32":
    import msvcrt

    def _try_lock(file: BinaryIO) -> bool:
        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _remove_lock(file: BinaryIO, path: Path) -> None:
        file.close()
        with suppress(PermissionError, FileNotFoundError):  # the next owner has it open, and will remove it
            path.unlink()

else:
    import fcntl

    def _try_lock(file: BinaryIO) -> bool:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _remove_lock(file: BinaryIO, path: Path) -> None:
        with suppress(PermissionError, FileNotFoundError):
            path.unlink()
        fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough if a forked child has inherited the file


@contextmanager
def _lock(path: Path, *, wait: bool) -> Iterator[None]:
    """Exclude other threads and processes with a lock file, which exists only while the lock is held.

    The operating system releases the lock of a process that dies. Without `wait`, a held lock raises an `OSError`.
    """
    while True:
        with path.open("ab") as file:
            # The previous owner may have removed the file after we opened it, and a lock on that file excludes nobody.
            if _try_lock(file) and os.fstat(file.fileno()).st_nlink > 0:
                try:
                    yield
                finally:
                    _remove_lock(file, path)
                return
        if not wait:
            raise BlockingIOError(f"{path} is locked")
        time.sleep(_RETRY_SECONDS)


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Wait until no other thread or process holds this lock for `folder`, and hold it."""
    with _lock(folder / f"{_PREFIX}folder.lock", wait=True):
        yield


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A private temporary folder in `parent`. Those that killed processes left there are removed first."""
    _remove_abandoned(parent)
    folder = parent / f"{_PREFIX}{os.urandom(8).hex()}"
    with _lock(folder.with_suffix(".lock"), wait=True):
        try:
            folder.mkdir(mode=0o700)
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned(parent: Path) -> None:
    for lock_file in parent.glob(f"{_PREFIX}*.lock"):
        if lock_file.is_symlink():
            continue
        with suppress(OSError), _lock(lock_file, wait=False):  # an error means: in use, or another user's
            shutil.rmtree(lock_file.with_suffix(""), ignore_errors=True)
