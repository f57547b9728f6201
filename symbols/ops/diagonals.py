"""Diagonals and triangles of matrices. Diagonal `k` lies above the main one if `k` is positive."""

from __future__ import annotations

import math

import numpy as np

from symbols.core.dims import Array, Dim, Shape, Size, Type, normalize_axes
from symbols.core.errors import require
from symbols.core.registry import Composer, Composite, Operator, TensorLike, operator
from symbols.ops.linalg import square_side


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


@operator("_np_diag", "_npi_diag")
class NumpyDiag(Composite):
    """Builds a matrix with a vector on diagonal `k`, or extracts diagonal `k` of a matrix."""

    k: int = 0

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        require(data.ndim in (1, 2), "input 'data' must be a vector or a matrix")
        return F.diag(data, k=self.k)


@operator("_np_diagflat", "_npi_diagflat")
class DiagFlat(Composite):
    """Builds a matrix with the flattened tensor on diagonal `k`."""

    k: int = 0

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        return F.diag(F.Reshape(data, shape=(-1,)), k=self.k)


@operator("_np_diagonal", "_npi_diagonal")
class Diagonal(Composite):
    """Extracts diagonal `offset` of two axes as a new last axis."""

    offset: int = 0
    axis1: int = 0
    axis2: int = 1

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        require(data.ndim >= 2, "input 'data' must have at least two axes")
        return F.diag(data, k=self.offset, axis1=self.axis1, axis2=self.axis2)


@operator("_np_trace", "_npi_trace")
class Trace(Diagonal):
    """The sum along diagonal `offset` of two axes."""

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        return F._np_sum(super().compose(F, data), axis=(-1,))


@operator("_npi_tril")
class Tril(Operator):
    """Sets the elements above diagonal `k` of the last two axes to zero. A vector is broadcast to a square."""

    k: int = 0

    def infer(self, data: Type) -> Shape:
        require(data.ndim, "data needs at least one axis")
        return data.shape * 2 if data.ndim == 1 else data.shape

    def run(self, data: Array) -> Array:
        return np.tril(data, self.k)


class PackedTriangle(Operator):
    """Base class. A lower triangle is packed row by row, and an upper one column by column.

    The triangle starts at diagonal `offset` and lies on that side of the main one. `lower` only matters for offset 0.
    """

    offset: int = 0
    lower: bool = True

    @property
    def is_upper(self) -> bool:
        return self.offset > 0 or (self.offset == 0 and not self.lower)

    def coordinates(self, side: int) -> tuple[Array, Array]:
        rows, columns = np.tril_indices(side, -abs(self.offset))
        return (columns, rows) if self.is_upper else (rows, columns)


@operator("_linalg_extracttrian", "linalg_extracttrian")
class ExtractTriangle(PackedTriangle):
    """Packs a triangle of each square matrix into a vector: a lower one by rows, an upper one by columns."""

    def infer(self, A: Type) -> Shape:
        length = square_side(A) - abs(self.offset)
        require(not isinstance(length, int) or length > 0, f"the matrices have no diagonal {self.offset}")
        return *A.shape[:-2], length * (length + 1) // 2

    def run(self, A: Array) -> Array:
        return A[..., *self.coordinates(A.shape[-1])]


@operator("_linalg_maketrian", "linalg_maketrian")
class MakeTriangle(PackedTriangle):
    """Unpacks each vector into a triangular matrix: the inverse of `_linalg_extracttrian`."""

    def _side(self, count: int) -> int:
        length = math.isqrt(2 * count)
        require(length * (length + 1) == 2 * count, f"{count} elements do not form a triangle")
        return length + abs(self.offset)

    def infer(self, A: Type) -> Shape:
        require(A.ndim, "input 'A' must have at least one axis")
        *batch, count = A.shape
        side: Dim = self._side(count) if isinstance(count, int) else Size()
        return *batch, side, side

    def run(self, A: Array) -> Array:
        side = self._side(A.shape[-1])
        out = np.zeros((*A.shape[:-1], side, side), A.dtype)
        out[..., *self.coordinates(side)] = A
        return out
