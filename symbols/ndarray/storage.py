"""Tracks writes to an array, so that the tuned engine knows when its packed copy of a weight is out of date."""

from __future__ import annotations

import zlib

import numpy as np

from symbols.core.dims import Array


class Storage:
    """The state that an ``NDArray`` shares with its views."""

    def __init__(self) -> None:
        self.writes = 0
        self.numpy_views = 0
        """How many NumPy arrays outside this package share the memory. Writes through them cannot be counted."""

    def expose(self, data: Array) -> Array:
        """Return a NumPy view of ``data`` that is counted for as long as it, or any view of it, exists."""
        return np.asarray(_ViewOwner(self, data))


def checksum(data: Array) -> int:
    """The only way to notice a write while a NumPy view exists."""
    return zlib.crc32(np.ascontiguousarray(data).data)


class _ViewOwner:
    """The ``base`` of an exposed view. NumPy frees it together with the last array that was derived from the view."""

    def __init__(self, storage: Storage, data: Array) -> None:
        self._storage, self._data = storage, data
        self.__array_interface__ = data.__array_interface__
        storage.numpy_views += 1

    def __del__(self) -> None:
        self._storage.writes += 1  # the view may have been written to
        self._storage.numpy_views -= 1
