"""Cholesky factorisation, linear systems and inverses, on stacks of matrices.

All of them compute in float64. A matrix that is singular, or not positive definite where it must be, gives NaN in its
whole result. MXNet raises an error on a CPU, which an ONNX model cannot do.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import numpy as np

from symbols.core.dims import FLOAT32, FLOAT64, Array, DType, Shape, Type
from symbols.core.registry import Operator, operator
from symbols.ops.linalg import square_side


def _for_each_matrix(function: Callable[..., Array], *stacks: Array) -> Array:
    """Apply a function of `np.linalg` whose result has the shape of its last argument. Failures give NaN."""
    stacks = tuple(each.astype(FLOAT64) for each in stacks)
    with contextlib.suppress(np.linalg.LinAlgError):
        return function(*stacks)
    out = np.full(stacks[-1].shape, np.nan)
    for index in np.ndindex(out.shape[:-2]):
        with contextlib.suppress(np.linalg.LinAlgError):
            out[index] = function(*(each[index] for each in stacks))
    return out


class _OnSquareMatrices(Operator):
    floats_only = True

    def infer(self, A: Type) -> Shape:
        square_side(A)
        return A.shape


@operator("_linalg_potrf", "linalg_potrf", "_npi_cholesky")
class Cholesky(_OnSquareMatrices):
    """The lower or upper Cholesky factor of each matrix. Only that triangle of the input is read."""

    lower: bool = True

    def run(self, A: Array) -> Array:
        return _for_each_matrix(lambda x: np.linalg.cholesky(x, upper=not self.lower), A)


@operator("_linalg_potri", "linalg_potri")
class CholeskyInverse(_OnSquareMatrices):
    """The inverse of each matrix, given its lower or upper Cholesky factor."""

    lower: bool = True

    def run(self, A: Array) -> Array:
        inverse_factor = _for_each_matrix(np.linalg.inv, np.tril(A if self.lower else A.mT))
        return inverse_factor.mT @ inverse_factor


@operator("_linalg_inverse", "linalg_inverse", "_npi_inv")
class Inverse(_OnSquareMatrices):
    """The inverse of each matrix."""

    def run(self, A: Array) -> Array:
        return _for_each_matrix(np.linalg.inv, A)


@operator("_linalg_trsm", "linalg_trsm")
class TriangularSolve(Operator):
    """Solves `A X = alpha B` or, with `rightside`, `X A = alpha B`. Only one triangle of `A` is read."""

    floats_only = True

    transpose: bool = False
    rightside: bool = False
    lower: bool = True
    alpha: float = 1.0

    def infer(self, A: Type, B: Type) -> Shape:
        side = square_side(A)
        return B.expect(*A.shape[:-2], *((None, side) if self.rightside else (side, None)))

    def run(self, A: Array, B: Array) -> Array:
        triangle = np.tril(A) if self.lower else np.triu(A)
        triangle = triangle.mT if self.transpose else triangle
        if self.rightside:
            return self.alpha * _for_each_matrix(np.linalg.solve, triangle.mT, B.mT).mT
        return self.alpha * _for_each_matrix(np.linalg.solve, triangle, B)


@operator("_npi_solve")
class Solve(Operator):
    """Solves `A X = B`, where `B` has a matrix or a vector for each matrix of `A`."""

    def infer_dtype(self, A: Type, B: Type) -> DType:
        return FLOAT32 if A.default_dtype(FLOAT32) == B.default_dtype(FLOAT32) == FLOAT32 else FLOAT64

    def infer(self, A: Type, B: Type) -> Shape:
        rows = (*A.shape[:-2], square_side(A))
        return B.expect(*rows) if B.ndim < A.ndim else B.expect(*rows, None)

    def run(self, A: Array, B: Array) -> Array:
        return _for_each_matrix(np.linalg.solve, A, B[..., None] if B.ndim < A.ndim else B).reshape(B.shape)


@operator("_linalg_slogdet", "linalg_slogdet", "_npi_slogdet")
class SignedLogDet(Operator):
    """The sign of each determinant, and the logarithm of its absolute value. A singular matrix gives 0 and -inf."""

    floats_only = True

    def output_count(self) -> int:
        return 2

    def infer(self, A: Type) -> list[Shape]:
        square_side(A)
        return [A.shape[:-2] or (() if self.numpy_shapes else (1,))] * 2

    def run(self, A: Array) -> list[Array]:
        results = np.linalg.slogdet(A.astype(FLOAT64))
        return [each if self.numpy_shapes else np.atleast_1d(each) for each in results]
