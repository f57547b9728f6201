"""Sizes that are known, named or unknown, and the tensor types made of them.

Inference learns by equating sizes, so what one node finds out (a weight fixes the channels, a sum ties two batch sizes)
holds at once wherever the same `Size` stands, upstream too.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from symbols.core.errors import ShapeError

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]

FLOAT16, FLOAT32, FLOAT64, INT32, INT64, BOOL = (np.dtype(code) for code in ("f2", "f4", "f8", "i4", "i8", "?"))
# In the order of the numbers that stand for them in MXNet's files.
DTYPES = tuple(np.dtype(code) for code in ("f4", "f8", "f2", "u1", "i4", "i1", "i8", "?", "i2", "u2", "u4", "u8"))

_MOST_FACTORS = 8


class Size:
    """A size that is not known. Products are remembered so that reshapes cancel; other arithmetic gives a new one."""

    __slots__ = ("equal", "factors", "lifted_rank", "likely", "name")

    def __init__(self, name: str | None = None, factors: tuple[Dim, ...] = ()) -> None:
        self.name = name
        self.factors = factors
        self.equal: Dim | None = None
        # Broadcasting proves nothing, but leaves clues for whoever has to guess a shape: a known size that this one
        # met, and the highest rank of a shape that held it and was given more axes by one that lacks it in that place.
        self.likely: int | None = None
        self.lifted_rank = 0

    def __repr__(self) -> str:
        return self.name or "?"

    def __add__(self, other: Dim) -> Dim:
        return self if other == 0 else Size()

    __radd__ = __sub__ = __add__

    def __rsub__(self, other: Dim) -> Dim:
        return Size()

    def __mul__(self, other: Dim) -> Dim:
        return product((self, other))

    __rmul__ = __mul__

    def __floordiv__(self, other: Dim) -> Dim:
        (scale, unknowns), (divisor, cancelled) = factorise(self), factorise(other)
        for size in cancelled:
            if size not in unknowns:
                return Size()
            unknowns.remove(size)
        return product((scale // divisor, *unknowns)) if divisor and scale % divisor == 0 else Size()

    def __rfloordiv__(self, other: Dim) -> Dim:
        return Size()


Dim: TypeAlias = int | Size
Shape: TypeAlias = tuple[Dim, ...]


def _root(dim: Dim) -> Dim:
    root = dim
    while isinstance(root, Size) and root.equal is not None:
        root = root.equal
    if isinstance(dim, Size) and root is not dim:
        dim.equal = root
    return root


def factorise(dim: Dim) -> tuple[int, list[Size]]:
    """Split a size into a known multiplier and the unknown sizes that it multiplies."""
    dim = _root(dim)
    if not isinstance(dim, Size):
        return int(dim), []
    if not dim.factors:
        return 1, [dim]
    parts = [factorise(factor) for factor in dim.factors]
    return math.prod(scale for scale, _ in parts), [size for _, sizes in parts for size in sizes]


def product(dims: Iterable[Dim]) -> Dim:
    scale, unknowns = factorise(Size(factors=(1, *dims)))
    if not unknowns or not scale:
        return scale
    if len(unknowns) > _MOST_FACTORS:
        return Size()
    return unknowns[0] if (scale, len(unknowns)) == (1, 1) else Size(factors=(scale, *unknowns))


def resolve(dim: Dim) -> Dim:
    """The best that is known of a size by now."""
    root = _root(dim)
    if not isinstance(root, Size):
        return int(root)
    for factor in root.factors:
        if isinstance(factor, Size) and factor.equal is not None:
            simpler = product(root.factors)
            return root if isinstance(simpler, Size) and simpler.factors else simpler
    return root


def same(a: Dim, b: Dim) -> bool:
    """Whether two sizes are certainly equal."""
    (scale_a, unknowns_a), (scale_b, unknowns_b) = factorise(a), factorise(b)
    return scale_a == scale_b and sorted(map(id, unknowns_a)) == sorted(map(id, unknowns_b))


def _firmness(dim: Dim) -> int:
    """Of two equal sizes, the one that says less gives way: an unknown to a name, a product and a number."""
    return 3 if isinstance(dim, int) else 2 if dim.factors else 1 if dim.name else 0


def unify(a: Dim, b: Dim) -> Dim:
    """Record that two sizes are equal, and return that size."""
    a, b = resolve(a), resolve(b)
    if a == b or same(a, b):
        return a
    loose, firm = sorted((b, a), key=_firmness)
    if not isinstance(loose, Size):
        raise ShapeError(f"sizes {a} and {b} should be equal")
    scale, unknowns = factorise(loose)
    if isinstance(firm, int):
        if firm % scale:
            raise ShapeError(f"size {firm} should be a multiple of {scale}")
        if len(unknowns) == 1:
            unknowns[0].equal = firm // scale
        else:
            loose.equal = firm
    elif not loose.factors and not (loose.name and firm.factors) and loose not in factorise(firm)[1]:
        loose.equal = firm
    return firm


def broadcast(*shapes: Sequence[Dim]) -> Shape:
    """The shape that NumPy's broadcasting gives. An unknown size may be 1, so nothing is learnt of the inputs."""
    result, rank = [], max(map(len, shapes))
    for axis in range(-rank, 0):
        dims = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != 1] or [1]
        known = {dim for dim in dims if isinstance(dim, int)}
        if len(known) > 1:
            raise ShapeError(f"shapes {' and '.join(str(tuple(shape)) for shape in shapes)} do not broadcast")
        for shape in shapes:
            if len(shape) >= -axis and isinstance(size := shape[axis], Size):
                size.likely = size.likely or min(known, default=None)
                if len(shape) < rank and not same(size, max(shapes, key=len)[axis]):
                    size.lifted_rank = max(size.lifted_rank, len(shape))
        result.append(known.pop() if known else dims[0] if all(same(dims[0], dim) for dim in dims) else Size())
    return tuple(result)


def normalize_axis(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise ShapeError(f"axis {axis} is out of range for {ndim} dimensions")
    return axis % ndim


def normalize_axes(axes: Sequence[int], ndim: int) -> tuple[int, ...]:
    normalized = tuple(normalize_axis(axis, ndim) for axis in axes)
    if len(set(normalized)) < len(axes):
        raise ShapeError(f"{tuple(axes)} names an axis twice")
    return normalized


def replace_dims(shape: Shape, dims: Mapping[int, Dim]) -> Shape:
    """A shape with other sizes at some axes, which are counted from the first."""
    return tuple(dims.get(axis, dim) for axis, dim in enumerate(shape))


class Undetermined(ShapeError):
    """A rank or an element type was needed before anything had fixed it."""


class Type:
    """What is known of a tensor. Reading a part that is unknown raises `Undetermined`, and inference comes back."""

    __slots__ = ("_dtype", "_shape", "name")

    def __init__(self, shape: Iterable[Dim] | None = None, dtype: DType | None = None, name: str = "a tensor") -> None:
        self._shape = None if shape is None else tuple(shape)
        self._dtype = dtype
        self.name = name

    def __repr__(self) -> str:
        return f"{self._dtype}{list(self.shape) if self.has_shape else '[...]'}"

    @property
    def has_shape(self) -> bool:
        return self._shape is not None

    @property
    def has_dtype(self) -> bool:
        return self._dtype is not None

    @property
    def is_static(self) -> bool:
        return self.has_shape and all(isinstance(dim, int) for dim in self.shape)

    @property
    def shape(self) -> Shape:
        if self._shape is None:
            raise Undetermined(f"the shape of {self.name} is not known")
        return tuple([dim if type(dim) is int else resolve(dim) for dim in self._shape])

    @property
    def static_shape(self) -> tuple[int, ...]:
        """The shape, for a caller that cannot go on without every size."""
        shape = tuple(dim for dim in self.shape if isinstance(dim, int))
        if len(shape) < self.ndim:
            raise Undetermined(f"the shape of {self.name} is only known to be {self.shape}")
        return shape

    @property
    def dtype(self) -> DType:
        if self._dtype is None:
            raise Undetermined(f"the element type of {self.name} is not known")
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return product(self.shape)

    def expect(self, *shape: Dim | None) -> Shape:
        """Fill in the shape or report a mismatch, and return it. `None` admits any size."""
        wanted = tuple(Size() if dim is None else dim for dim in shape)
        if self._shape is None:
            self._shape = wanted
        elif self._shape != wanted:
            found, needed = self.shape, tuple(map(resolve, wanted))
            try:
                self._shape = tuple(unify(ours, theirs) for ours, theirs in zip(found, needed, strict=True))
            except ValueError:
                raise ShapeError(f"{self.name} has shape {found}, where {needed} is needed") from None
        return self.shape

    def expect_dtype(self, dtype: DType) -> None:
        if self.default_dtype(dtype) != dtype:
            raise ShapeError(f"{self.name} holds {self._dtype}, where {dtype} is needed")

    def default_dtype(self, dtype: DType) -> DType:
        """Fill in the element type if it is not known, and return it."""
        if self._dtype is None:
            self._dtype = dtype
        return self._dtype


def common_shape(*types: Type) -> Shape:
    """Tie tensors that must all have one shape; any of them may be the one that is known."""
    shape = next((each for each in types if each.has_shape), types[0]).shape
    for each in types:
        shape = each.expect(*shape)
    return shape
