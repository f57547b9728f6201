"""Tells whether a model's weights are still the ones that the tuned engine packed."""

from __future__ import annotations

import operator
import zlib
from collections.abc import Mapping

import numpy as np

from symbols.ndarray.ndarray import NDArray
from symbols.ndarray.storage import Storage


class Snapshot:
    """The identity and the version of some named arrays. It keeps them alive, so no other array can take their ids."""

    def __init__(self, arrays: Mapping[str, NDArray]) -> None:
        self._names, self._arrays = list(arrays), list(arrays.values())
        for array in self._arrays:
            array._storage.is_watched = True
        self._last_change_seen: object = None
        self._versions = list(map(_version, self._arrays))

    def matches(self, arrays: Mapping[str, NDArray]) -> bool:
        """Return whether the arrays of the same names in ``arrays`` are these, with no write since the snapshot."""
        current, last_change = list(map(arrays.__getitem__, self._names)), Storage.last_watched_change
        are_same_objects = all(map(operator.is_, current, self._arrays))
        # A run evicts these objects from the cache, so visiting them all takes a large part of a small model's time.
        if are_same_objects and last_change is self._last_change_seen:
            return True
        if list(map(_version, current)) != self._versions:
            return False
        if are_same_objects and not any(array._storage.numpy_views for array in current):
            self._last_change_seen = last_change
        return True


def _version(array: NDArray) -> tuple[int, int, int]:
    """While a NumPy view of an array exists, a checksum is the only way to notice a write."""
    checksum = zlib.crc32(np.ascontiguousarray(array._data).data) if array._storage.numpy_views else 0
    return id(array._data), array._storage.writes, checksum
