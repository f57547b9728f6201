"""Row lookup, as in an embedding."""

from __future__ import annotations

import numpy as np

from symbols.core.dims import INT64, Array
from symbols.runtime.kernels.jit import parallel


def take_rows(table: Array, indices: Array) -> Array:
    """Return ``table[indices]`` for a matrix. The indices must be in range."""
    # As read-only bytes, tables of every type share one compiled kernel, and a memory-mapped table needs no copy.
    source = np.ascontiguousarray(table).view(np.uint8)
    source.flags.writeable = False
    out = np.empty((indices.size, source.shape[1]), np.uint8)
    _take_rows(len(out), source, np.array(indices.ravel(), INT64), out)
    return out.view(table.dtype).reshape(*indices.shape, table.shape[1])


@parallel
def _take_rows(begin: int, end: int, table: Array, indices: Array, out: Array) -> None:
    for row in range(begin, end):
        source, target = table[indices[row]], out[row]
        for i in range(len(target)):
            target[i] = source[i]
