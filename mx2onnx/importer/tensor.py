"""A tensor of the model that is being imported."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mx2onnx.ir.operand import Operand
from symbols.core.dims import BOOL, INT32, INT64, Array, Size, Type, resolve

if TYPE_CHECKING:
    from mx2onnx.importer.context import Context

_MOST_ENTRIES = 64


@dataclass(eq=False, repr=False)
class Tensor(Operand):
    """Its rank and element type are always known."""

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

    def __repr__(self) -> str:
        return repr(self.type)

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

    def _node(self, op_type: str, *operands: Any) -> Tensor:
        return self.context.node(op_type, *map(self.like, operands))[0]
