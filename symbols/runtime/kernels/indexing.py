"""Looking rows up in a table."""

from __future__ import annotations

import numpy as np

from symbols.core.dims import INT64, Array
from symbols.runtime.kernels.jit import kernel, prange


def take_rows(table: Array, indices: Array) -> Array:
    """`table[indices]` for a matrix and indices that lie within it."""
    # Bytes that cannot be written are one signature for every table, and a mapped one need not be copied.
    source = np.ascontiguousarray(table).view(np.uint8)
    source.flags.writeable = False
    out = np.empty((indices.size, source.shape[1]), np.uint8)
    _take_rows(source, np.array(indices.ravel(), INT64), out)
    return out.view(table.dtype).reshape(*indices.shape, table.shape[1])


@kernel
def _take_rows(table: Array, indices: Array, out: Array) -> None:
    for row in prange(len(indices)):
        source, target = table[indices[row]], out[row]
        for i in range(len(target)):
            target[i] = source[i]
