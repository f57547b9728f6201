"""Linear algebra on stacks of matrices."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from symbols.core.dims import Array, Dim, Shape, Type, normalize_axis, product, unify
from symbols.core.errors import require
from symbols.core.registry import Composer, Composite, Operator, TensorLike, operator
from symbols.ops.products import matmul, widened

T = TypeVar("T")


def square_side(matrices: Type) -> Dim:
    """Check that the last two axes have the same size, and return it."""
    require(matrices.ndim >= 2, f"{matrices.name} must hold square matrices")
    return unify(*matrices.shape[-2:])


class _Product(Operator):
    transpose_a: bool = False
    transpose_b: bool = False


@operator("_linalg_gemm2", "linalg_gemm2")
class Gemm2(_Product):
    """`alpha` times the product of each pair of matrices, whose rows lie along `axis`."""

    alpha: float = 1.0
    axis: int = -2

    def order(self, ndim: int, transposed: bool) -> list[int]:
        """The order of axes that brings an operand's rows and columns last."""
        require(
            ndim >= 2 and normalize_axis(self.axis, ndim) < ndim - 1,
            "the inputs must be matrices, and 'axis' must not be their last axis",
        )
        rows = self.axis % ndim
        matrix = [rows, ndim - 1]
        return [axis for axis in range(ndim - 1) if axis != rows] + (matrix[::-1] if transposed else matrix)

    def infer(self, A: Type, B: Type) -> Shape:
        B.expect(*[None] * A.ndim)
        *batch, rows, inner = (A.shape[axis] for axis in self.order(A.ndim, self.transpose_a))
        *shared, columns = (B.shape[axis] for axis in self.order(B.ndim, self.transpose_b))
        shape = list(map(unify, [*batch, inner], shared))[:-1]
        shape.insert(self.axis % A.ndim, rows)
        return (*shape, columns)

    def run(self, A: Array, B: Array) -> Array:
        a, b = A.transpose(self.order(A.ndim, self.transpose_a)), B.transpose(self.order(B.ndim, self.transpose_b))
        out = np.moveaxis(matmul(a, b), -2, self.axis)
        return out if self.alpha == 1 else out * self.alpha


@operator("batch_dot", "_npx_batch_dot")
class BatchDot(Composite, _Product):
    """The product of each pair of matrices."""

    def compose(self, F: Composer, lhs: TensorLike, rhs: TensorLike) -> TensorLike:
        return F(Gemm2(**self.attributes()), lhs, rhs)


@operator("_linalg_gemm", "linalg_gemm")
class Gemm(Composite, _Product):
    """`alpha` times the product of `A` and `B`, plus `beta` times `C`."""

    alpha: float = 1.0
    beta: float = 1.0
    axis: int = -2

    def compose(self, F: Composer, A: TensorLike, B: TensorLike, C: TensorLike) -> TensorLike:
        out = F(Gemm2(**{name: getattr(self, name) for name in Gemm2.fields()}), A, B)
        if self.beta == 0:  # as in BLAS, C is then not read
            return out
        return F.elemwise_add(out, C if self.beta == 1 else F._mul_scalar(C, scalar=self.beta))


@operator("_linalg_syrk", "linalg_syrk")
class Syrk(Composite):
    """`alpha` times the product of each matrix with its own transpose, which comes first if `transpose`."""

    transpose: bool = False
    alpha: float = 1.0

    def compose(self, F: Composer, A: TensorLike) -> TensorLike:
        return F(Gemm2(transpose_a=self.transpose, transpose_b=not self.transpose, alpha=self.alpha), A, A)


@operator("_linalg_trmm", "linalg_trmm")
class Trmm(Operator):
    """`alpha` times the product of one triangle of `A` with `B`."""

    transpose: bool = False
    rightside: bool = False
    lower: bool = True
    alpha: float = 1.0

    def multiply(self, F: Composer, triangle: T, B: T) -> T:
        if self.rightside:
            return F(Gemm2(transpose_b=self.transpose, alpha=self.alpha), B, triangle)
        return F(Gemm2(transpose_a=self.transpose, alpha=self.alpha), triangle, B)

    def infer(self, A: Type, B: Type) -> Shape:
        square_side(A)
        return self.multiply(Composer(Operator.result_types), A, B).shape

    def run(self, A: Array, B: Array) -> Array:
        return self.multiply(Composer(Operator.compute), np.tril(A) if self.lower else np.triu(A), B)


@operator("_linalg_det", "_npi_det", "linalg_det")
class Det(Operator):
    """The determinant of each matrix."""

    floats_only = True

    def infer(self, A: Type) -> Shape:
        square_side(A)
        return A.shape[:-2] or (() if self.numpy_shapes else (1,))

    def run(self, A: Array) -> Array:
        out = np.linalg.det(widened(A))
        return out if self.numpy_shapes else np.atleast_1d(out)


@operator("_linalg_extractdiag", "linalg_extractdiag")
class ExtractDiag(Operator):
    """The diagonal of each matrix, or the one `offset` above it."""

    offset: int = 0

    def infer(self, A: Type) -> Shape:
        return (*A.shape[:-2], square_side(A) - abs(self.offset))

    def run(self, A: Array) -> Array:
        return np.diagonal(A, self.offset, -2, -1).copy()


@operator("_linalg_makediag", "linalg_makediag")
class MakeDiag(Operator):
    """Square matrices that hold each vector on the diagonal, or on the one `offset` above it."""

    offset: int = 0

    def infer(self, A: Type) -> Shape:
        require(A.ndim, "input 'A' must have at least one axis")
        side = A.shape[-1] + abs(self.offset)
        return (*A.shape[:-1], side, side)

    def run(self, A: Array) -> Array:
        positions, side = np.arange(A.shape[-1]), A.shape[-1] + abs(self.offset)
        out = np.zeros((*A.shape[:-1], side, side), A.dtype)
        out[..., positions + max(-self.offset, 0), positions + max(self.offset, 0)] = A
        return out


@operator("_linalg_sumlogdiag", "linalg_sumlogdiag")
class SumLogDiag(Composite):
    """The sum of the logarithms of each matrix's diagonal."""

    def compose(self, F: Composer, A: TensorLike) -> TensorLike:
        return F.sum(F.log(F(ExtractDiag(), A)), axis=(-1,), keepdims=A.ndim == 2)


@operator("khatri_rao")
class KhatriRao(Composite):
    """The Kronecker product of the matrices' columns, column by column."""

    checks_attributes = True

    def infer(self, *args: Type) -> Shape:
        columns = args[0].expect(None, None)[1]
        return product(each.expect(None, columns)[0] for each in args), columns

    def compose(self, F: Composer, *args: TensorLike) -> TensorLike:
        out = args[0]
        for each in args[1:]:
            out = F.Reshape(F.broadcast_mul(F.expand_dims(out, axis=1), each), shape=(-3, 0))
        return out
