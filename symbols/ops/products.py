"""Matrix and tensor products."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import FLOAT16, FLOAT32, Array, Dim, Shape, Type, broadcast, normalize_axis, unify
from symbols.core.errors import require
from symbols.core.registry import Operator, operator

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


def widened(x: Array) -> Array:
    """Cast float16, which BLAS does not support, to float32. Other types are unchanged."""
    return x.astype(FLOAT32) if x.dtype == FLOAT16 else x


def matmul(a: Array, b: Array) -> Array:
    a, b = widened(a), widened(b)
    if a.ndim > 2 and b.ndim == 2:  # one large product is faster than many small ones
        return (a.reshape(math.prod(a.shape[:-1]), a.shape[-1]) @ b).reshape(*a.shape[:-1], b.shape[1])
    return np.matmul(a, b)


def other_axes(ndim: int, axes: Sequence[int]) -> list[int]:
    return [axis for axis in range(ndim) if axis not in axes]


@operator("_npi_matmul")
class MatMul(Operator):
    """The matrix product of NumPy: leading axes broadcast, and a vector counts as a row or a column."""

    def infer(self, a: Type, b: Type) -> Shape:
        require(a.ndim and b.ndim, "both inputs must have at least one axis")
        unify(a.shape[-1], b.shape[-min(b.ndim, 2)])
        columns = b.shape[-1:] if b.ndim > 1 else ()
        return (*broadcast(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *columns)

    def run(self, a: Array, b: Array) -> Array:
        return matmul(a, b)


class Contraction(Operator):
    """A sum of products over pairs of axes. The result has the other axes of `a`, then those of `b`."""

    keeps_an_axis: ClassVar[bool] = False

    def summed(self, a_ndim: int, b_ndim: int) -> tuple[Sequence[int], Sequence[int]]:
        raise NotImplementedError

    def pairs(self, a_ndim: int, b_ndim: int) -> tuple[list[int], list[int]]:
        """The summed axes of each operand, checked and counted from the front."""
        left, right = self.summed(a_ndim, b_ndim)
        left, right = [normalize_axis(at, a_ndim) for at in left], [normalize_axis(at, b_ndim) for at in right]
        require(
            len(left) == len(right) == len(set(left)) == len(set(right)),
            "both inputs must have the same number of summed axes, with no axis repeated",
        )
        return left, right

    def infer(self, a: Type, b: Type) -> Shape:
        left, right = self.pairs(a.ndim, b.ndim)
        for ours, theirs in zip(left, right):
            unify(a.shape[ours], b.shape[theirs])
        shape = tuple(x.shape[axis] for x, axes in ((a, left), (b, right)) for axis in other_axes(x.ndim, axes))
        return (1,) if self.keeps_an_axis and not shape else shape

    def run(self, a: Array, b: Array) -> Array:
        out = np.tensordot(widened(a), widened(b), self.pairs(a.ndim, b.ndim))
        return np.atleast_1d(out) if self.keeps_an_axis else out


@operator("dot", "_sparse_dot")
class Dot(Contraction):
    """Sums over the last axis of `lhs` and the first of `rhs`. Transposing an operand picks its other end."""

    keeps_an_axis = True

    transpose_a: bool = False
    transpose_b: bool = False

    def summed(self, a_ndim: int, b_ndim: int) -> tuple[Sequence[int], Sequence[int]]:
        return [0 if self.transpose_a else -1], [-1 if self.transpose_b else 0]

    def run(self, lhs: Array, rhs: Array) -> Array:
        return super().run(lhs, rhs)


@operator("_np_dot")
class NumpyDot(Contraction):
    """Sums over the last axis of `a` and the last but one of `b`. A scalar operand scales the other."""

    def summed(self, a_ndim: int, b_ndim: int) -> tuple[Sequence[int], Sequence[int]]:
        return ([-1], [-min(b_ndim, 2)]) if a_ndim and b_ndim else ([], [])


@operator("_npi_tensordot")
class TensorDot(Contraction):
    """Sums products over the given pairs of axes."""

    a_axes_summed: Ints
    b_axes_summed: Ints

    def summed(self, a_ndim: int, b_ndim: int) -> tuple[Sequence[int], Sequence[int]]:
        return self.a_axes_summed, self.b_axes_summed


@operator("_npi_tensordot_int_axes")
class TensorDotOfEnds(Contraction):
    """Sums products over the last `axes` axes of `a` and the first of `b`."""

    axes: int

    def summed(self, a_ndim: int, b_ndim: int) -> tuple[Sequence[int], Sequence[int]]:
        require(
            0 <= self.axes <= min(a_ndim, b_ndim),
            f"'axes' is {self.axes}, but must be from 0 to the rank of either input",
        )
        return range(-self.axes, 0), range(self.axes)


@operator("_npi_einsum")
class Einsum(Operator):
    """A sum of products in Einstein's notation."""

    subscripts: str = ""
    optimize: int = 0

    def terms(self, ranks: Sequence[int]) -> tuple[list[str], str]:
        """The subscripts of the operands and of the result in explicit form, with one letter for each axis."""
        operands, arrow, result = self.subscripts.replace(" ", "").partition("->")
        terms = operands.split(",")
        problem = f"subscripts {self.subscripts!r} do not match inputs of rank {', '.join(map(str, ranks))}"
        require(len(terms) == len(ranks) and all(map(_TERM.fullmatch, [*terms, result])), problem)
        if not arrow:
            result = "..." + "".join(sorted(each for each in string.ascii_letters if operands.count(each) == 1))
        hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks)]
        require("..." in result or not any(hidden), problem)
        spare = "".join(each for each in string.ascii_letters if each not in operands + result)[: max(hidden)]
        terms = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, hidden)]
        result = result.replace("...", spare)
        require(list(map(len, terms)) == list(ranks), problem)
        require(len(set(result)) == len(result) and set(result) <= set("".join(terms)), problem)
        return terms, result

    def infer(self, *data: Type) -> Shape:
        terms, result = self.terms([x.ndim for x in data])
        sizes: dict[str, Dim] = {}
        for term, x in zip(terms, data):
            for letter, dim in zip(term, x.shape):
                (sizes[letter],) = broadcast([sizes.get(letter, 1)], [unify(dim, x.shape[term.index(letter)])])
        return tuple(sizes[letter] for letter in result)

    def run(self, *data: Array) -> Array:
        terms, result = self.terms([x.ndim for x in data])
        return np.einsum(f"{','.join(terms)}->{result}", *map(widened, data), optimize=True)
