"""Diagonals and triangles of matrices. Diagonal `k` lies above the main one if `k` is positive."""

from __future__ import annotations

import numpy as np

from symbols.core.dims import Array, Shape, Size, Type, normalize_axes
from symbols.core.errors import require
from symbols.core.registry import Operator, operator


@operator("diag")
class Diag(Operator):
    """Builds a matrix with a vector on diagonal `k`, or extracts diagonal `k` of two axes as a new last axis."""

    k: int = 0
    axis1: int = 0
    axis2: int = 1

    def infer(self, data: Type) -> Shape:
        if data.ndim == 1:
            return (data.shape[0] + abs(self.k),) * 2
        axes = normalize_axes((self.axis1, self.axis2), data.ndim)
        rows, columns = data.shape[axes[0]] - max(-self.k, 0), data.shape[axes[1]] - max(self.k, 0)
        length = max(min(rows, columns), 0) if isinstance(rows, int) and isinstance(columns, int) else Size()
        return *(dim for axis, dim in enumerate(data.shape) if axis not in axes), length

    def run(self, data: Array) -> Array:
        return np.diag(data, self.k) if data.ndim == 1 else data.diagonal(self.k, self.axis1, self.axis2)


@operator("_npi_tril")
class Tril(Operator):
    """Sets the elements above diagonal `k` of the last two axes to zero. A vector is broadcast to a square."""

    k: int = 0

    def infer(self, data: Type) -> Shape:
        require(data.ndim, "data needs at least one axis")
        return data.shape * 2 if data.ndim == 1 else data.shape

    def run(self, data: Array) -> Array:
        return np.tril(data, self.k)
