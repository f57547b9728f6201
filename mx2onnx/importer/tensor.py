"""A tensor of the model that is being imported."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from mx2onnx.ir.operand import Operand
from symbols.core.dims import BOOL, INT32, INT64, Array, Dim, Size, Type, resolve

if TYPE_CHECKING:
    from mx2onnx.importer.context import Content, Context

Entry: TypeAlias = Dim | None
"""What is known of one value of a tensor that holds sizes: a number, the size of some axis, or nothing."""

_MAX_ENTRIES = 64  # enough for two pads on each axis of the highest rank


@dataclass(eq=False, repr=False)
class Tensor(Operand):
    """A tensor whose rank and element type are known."""

    context: Context
    type: Type
    const: Array | None = None
    """Its content, if that is known at import time."""
    partial: Array | None = None
    """What is known of its content otherwise; see `entries`."""
    name: str | None = None
    """What a constant is called in the ONNX model."""
    may_lose_axes: bool = False
    """Whether its dynamic axes are removed when their size is 1. Such a tensor can only be a model's output."""

    def __repr__(self) -> str:
        return repr(self.type)

    @property
    def could_be_sizes(self) -> bool:
        """Whether this is a small integer or boolean tensor, as used in arithmetic on shapes."""
        return (
            self.dtype in (INT32, INT64, BOOL)
            and self.type.is_static
            and math.prod(self.type.static_shape) <= _MAX_ENTRIES
        )

    def entries(self) -> Array:
        """The tensor's values, as an array of `Entry` objects."""
        if self.const is not None:
            return self.const.astype(object)
        if self.partial is None:
            return np.full(self.type.static_shape, None)
        return np.vectorize(lambda x: resolve(x) if isinstance(x, Size) else x, [object])(self.partial)

    def like(self, other: Content) -> Tensor:
        """A number, a list or a tensor as a tensor of this one's element type."""
        return self.context.cast(other, self.dtype)

    def _node(self, op_type: str, *operands: Content) -> Tensor:
        return self.context.node(op_type, *map(self.like, operands))[0]
