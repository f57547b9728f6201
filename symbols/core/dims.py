"""Symbolic sizes, shapes and tensor types.

Shape inference works by unification. When one node determines a size (a weight fixes the number of channels, or a sum
makes two batch sizes equal), that applies to every shape that contains the same `Size`, including earlier ones.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from symbols.core.errors import ShapeError

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]

FLOAT16, FLOAT32, FLOAT64, INT32, INT64, BOOL = (np.dtype(code) for code in ("f2", "f4", "f8", "i4", "i8", "?"))
# The index of each type is its code in MXNet's files.
DTYPES = tuple(np.dtype(code) for code in ("f4", "f8", "f2", "u1", "i4", "i1", "i8", "?", "i2", "u2", "u4", "u8"))

_MAX_FACTORS = 8  # a longer product is treated as unknown, so that repeated squaring cannot take exponential time


class Size:
    """An unknown size. A product keeps its factors, so that reshapes cancel. Other arithmetic gives a new `Size`."""

    __slots__ = ("equal", "factors", "lifted_rank", "likely", "name")

    def __init__(self, name: str | None = None, factors: tuple[Dim, ...] = ()) -> None:
        self.name = name
        self.factors = factors
        self.equal: Dim | None = None
        # Broadcasting does not determine a size, since it may be 1, but it gives hints for guessing input shapes.
        # `likely` is a known size that this one was broadcast with. `lifted_rank` is the highest rank of a shape
        # that contained this size and was broadcast with a longer shape that has another size in that position.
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

    def __mod__(self, other: Dim) -> Dim:
        return Size()


Dim: TypeAlias = int | Size
Shape: TypeAlias = tuple[Dim, ...]


class Arithmetic(Protocol):
    """An `int`, a `Size`, or an ONNX value that holds a size at run time."""

    def __add__(self, other: Any, /) -> Any: ...
    def __sub__(self, other: Any, /) -> Any: ...
    def __mul__(self, other: Any, /) -> Any: ...
    def __floordiv__(self, other: Any, /) -> Any: ...
    def __mod__(self, other: Any, /) -> Any: ...
    def __radd__(self, other: int, /) -> Any: ...
    def __rmul__(self, other: int, /) -> Any: ...


SizeT = TypeVar("SizeT", bound=Arithmetic)
"""For a formula that computes sizes in shape inference, in the engine and in the export."""


def _root(dim: Dim) -> Dim:
    root = dim
    while isinstance(root, Size) and root.equal is not None:
        root = root.equal
    if isinstance(dim, Size) and root is not dim:
        dim.equal = root
    return root


def factorise(dim: Dim) -> tuple[int, list[Size]]:
    """Split a size into its known factor and its unknown factors."""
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
    if len(unknowns) > _MAX_FACTORS:
        return Size()
    return unknowns[0] if (scale, len(unknowns)) == (1, 1) else Size(factors=(scale, *unknowns))


def resolve(dim: Dim) -> Dim:
    """The simplest form of a size, given the equalities that have been recorded so far."""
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


def _specificity(dim: Dim) -> int:
    """Unification keeps the more specific size: a number, then a product, then a named size, then an unnamed one."""
    return 3 if isinstance(dim, int) else 2 if dim.factors else 1 if dim.name else 0


def unify(a: Dim, b: Dim) -> Dim:
    """Record that two sizes are equal, and return that size."""
    a, b = resolve(a), resolve(b)
    if a == b or same(a, b):
        return a
    vague, specific = sorted((b, a), key=_specificity)
    if not isinstance(vague, Size):
        raise ShapeError(f"the sizes {a} and {b} must be equal")
    scale, unknowns = factorise(vague)
    if isinstance(specific, int):
        if specific % scale:
            raise ShapeError(f"the size {specific} must be a multiple of {scale}")
        if len(unknowns) == 1:
            unknowns[0].equal = specific // scale
        else:
            vague.equal = specific
    elif not vague.factors and not (vague.name and specific.factors) and vague not in factorise(specific)[1]:
        vague.equal = specific
    return specific


def broadcast(*shapes: Sequence[Dim]) -> Shape:
    """The shape that NumPy's broadcasting gives. An unknown size may be 1, so the inputs are not unified."""
    result, rank = [], max(map(len, shapes))
    for axis in range(-rank, 0):
        dims = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != 1] or [1]
        known = {dim for dim in dims if isinstance(dim, int)}
        if len(known) > 1:
            raise ShapeError(f"shapes {' and '.join(str(tuple(shape)) for shape in shapes)} cannot be broadcast")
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
        raise ShapeError(f"{tuple(axes)} contains the same axis twice")
    return normalized


def replace_dims(shape: Shape, dims: Mapping[int, Dim]) -> Shape:
    """A copy of a shape with new sizes at the given non-negative axes."""
    return tuple(dims.get(axis, dim) for axis, dim in enumerate(shape))


class Undetermined(ShapeError):
    """A shape or an element type was needed before it had been inferred."""


class Type:
    """The shape and element type of a tensor, as far as they are known.

    Reading one that is unknown raises `Undetermined`, which makes inference try the node again later.
    """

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
        return self._shape is not None and Size not in map(type, self.shape)

    @property
    def shape(self) -> Shape:
        if self._shape is None:
            raise Undetermined(f"the shape of {self.name} is not known")
        return tuple([dim if type(dim) is int else resolve(dim) for dim in self._shape])

    @property
    def static_shape(self) -> tuple[int, ...]:
        """The shape as integers. Raises `Undetermined` if any size is unknown."""
        shape = tuple(dim for dim in self.shape if isinstance(dim, int))
        if len(shape) < self.ndim:
            raise Undetermined(f"the shape of {self.name} is only partly known: {self.shape}")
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
        """Unify the shape with the given one, and return it. `None` matches any size. A mismatch is a `ShapeError`."""
        wanted = tuple(Size() if dim is None else dim for dim in shape)
        if self._shape is None:
            self._shape = wanted
        elif self._shape != wanted:
            found, needed = self.shape, tuple(map(resolve, wanted))
            try:
                self._shape = tuple(unify(ours, theirs) for ours, theirs in zip(found, needed, strict=True))
            except ValueError:
                raise ShapeError(f"{self.name} has shape {found}, but {needed} is expected") from None
        return self.shape

    def expect_dtype(self, dtype: DType) -> None:
        if self.default_dtype(dtype) != dtype:
            raise ShapeError(f"{self.name} has element type {self._dtype}, but {dtype} is expected")

    def default_dtype(self, dtype: DType) -> DType:
        """Set the element type if it is not known yet, and return it."""
        if self._dtype is None:
            self._dtype = dtype
        return self._dtype


class Typed:
    """A base class for tensors that have a `Type`."""

    type: Type

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def ndim(self) -> int:
        return self.type.ndim


def static(shape: Iterable[Dim]) -> tuple[int, ...]:
    """A shape whose sizes are all known, as integers."""
    return Type(shape, name="the result").static_shape


def common_shape(*types: Type) -> Shape:
    """Unify the shapes of tensors that must all have the same shape, and return it."""
    shape = next((tensor for tensor in types if tensor.has_shape), types[0]).shape
    for tensor in types:
        shape = tensor.expect(*shape)
    return shape
