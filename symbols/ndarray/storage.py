"""Tracks writes to an array, so that the tuned engine knows when its packed copy of a weight is out of date."""

from __future__ import annotations

import numpy as np

from symbols.core.dims import Array


class Storage:
    """The state that an ``NDArray`` shares with its views."""

    last_watched_change = object()
    """Replaced whenever any watched storage may change, so that one comparison can show that none has."""

    def __init__(self) -> None:
        self.writes = 0
        self.numpy_views = 0
        """How many NumPy arrays outside this package share the memory. Writes through them cannot be counted."""
        self.is_watched = False

    def count_write(self) -> None:
        self.writes += 1
        if self.is_watched:
            Storage.last_watched_change = object()

    def expose(self, data: Array) -> Array:
        """Return a NumPy view of ``data`` that is counted for as long as it, or any view of it, exists."""
        return np.asarray(_ViewOwner(self, data))


class _ViewOwner:
    """The ``base`` of an exposed view. NumPy frees it together with the last array that was derived from the view."""

    def __init__(self, storage: Storage, data: Array) -> None:
        self._storage, self._data = storage, data
        self.__array_interface__ = data.__array_interface__
        storage.numpy_views += 1
        storage.count_write()  # from now on, the view may be written to at any time

    def __del__(self) -> None:
        self._storage.count_write()
        self._storage.numpy_views -= 1
