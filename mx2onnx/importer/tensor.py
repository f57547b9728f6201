"""A tensor of the model that is being imported."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from symbols.dims import BOOL, INT32, INT64, Array, DType, Shape, Size, Type, resolve

if TYPE_CHECKING:
    from mx2onnx.importer.context import Context

_MOST_ENTRIES = 64


def _binary(op_type: str, reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def method(self: Tensor, other: Any) -> Tensor:
        operands = (self, self.like(other))
        return self.context.node(op_type, *(operands[::-1] if reflected else operands))[0]

    return method


@dataclass(eq=False, repr=False)
class Tensor:
    """Its rank and element type are always known. Arithmetic on it adds nodes, with ONNX's meaning."""

    context: Context
    type: Type
    const: Array | None = None
    """Its content, if that is known at import time."""
    partial: Array | None = None
    """What is known of its content otherwise; see `entries`."""
    name: str | None = None
    """What a constant is called in the ONNX model."""
    may_lose_axes: bool = False
    """Whether its open axes vanish where their size is 1. Nothing can build on it, but it can be a model's output."""

    __array_ufunc__ = None  # makes `array + tensor` come here

    def __repr__(self) -> str:
        return repr(self.type)

    def __bool__(self) -> bool:
        raise TypeError("a Tensor has no truth at import time; use `is None`, or Where")

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def ndim(self) -> int:
        return self.type.ndim

    @property
    def could_be_sizes(self) -> bool:
        """Whether it is of the few whole numbers that arithmetic on shapes works with."""
        return (
            self.dtype in (INT32, INT64, BOOL)
            and self.type.is_static
            and math.prod(self.type.static_shape) <= _MOST_ENTRIES
        )

    def entries(self) -> Array:
        """Its content as objects: each a number, the `Size` of some axis, or None where nothing is known."""
        if self.const is not None:
            return self.const.astype(object)
        if self.partial is None:
            return np.full(self.type.static_shape, None)
        return np.vectorize(lambda x: resolve(x) if isinstance(x, Size) else x, [object])(self.partial)

    def like(self, other: Any) -> Tensor:
        """A number, a list or a tensor as a tensor of this one's element type."""
        return self.context.cast(other, self.dtype)

    __add__, __radd__ = _binary("Add"), _binary("Add", True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", True)
    __floordiv__, __mod__ = _binary("Div"), _binary("Mod")
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __and__, __or__ = _binary("And"), _binary("Or")

    def __neg__(self) -> Tensor:
        return self.context.Neg(self)
