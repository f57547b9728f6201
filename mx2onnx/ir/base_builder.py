"""The helpers that the exporter's `Builder` and the importer's `Context` share. Both apply ONNX operators."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

from mx2onnx.ir.operand import Operand
from symbols.core.dims import FLOAT32, DType, Size, normalize_axis

T = TypeVar("T", bound=Operand)


class BaseBuilder(ABC, Generic[T]):
    """Applies ONNX operators to tensors of type `T`. `g.Relu(x)` is short for `g.node("Relu", x)[0]`."""

    @abstractmethod
    def node(self, op_type: str, /, *inputs: T) -> list[T]:
        """Apply an ONNX operator and return its outputs."""

    @abstractmethod
    def cast(self, x: T, dtype: DType) -> T:
        """Convert to the given element type."""

    def __getattr__(self, op_type: str) -> Callable[..., T]:
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return lambda *inputs, **keywords: self.node(op_type, *inputs, **keywords)[0]

    def size(self, x: T, axis: int) -> int | T:
        """Return the size of an axis: a number if it is fixed, otherwise an int64 scalar that is read at run time."""
        axis = normalize_axis(axis, x.ndim)
        dim = x.shape[axis]
        return self.Gather(self.Shape(x), axis) if isinstance(dim, Size) else dim

    def sizes(self, x: T) -> list[int | T]:
        """Return the `size` of every axis."""
        return [self.size(x, axis) for axis in range(x.ndim)]

    def widened(self, x: T) -> T:
        """Cast to at least float32, for arithmetic that needs fractions or would lose precision in float16."""
        return self.cast(x, np.promote_types(x.dtype, FLOAT32))

    def reshape(self, x: T, shape: Sequence[int | T]) -> T:
        """Reshape to positive sizes, one of which may be -1."""
        return self.Reshape(x, list(shape))

    def along(self, vector: T, axis: int, ndim: int) -> T:
        """Reshape a vector so that it broadcasts along `axis` of a tensor with `ndim` axes."""
        return self.reshape(vector, [-1] + [1] * (ndim - 1 - normalize_axis(axis, ndim)))

    def transpose(self, x: T, axes: Sequence[int]) -> T:
        """Permute the axes. No node is added if they are already in this order."""
        order = [axis % x.ndim for axis in axes]
        return x if order == sorted(order) else self.Transpose(x, perm=order)

    def moveaxis(self, x: T, source: int, destination: int) -> T:
        """Move one axis to another position, as `numpy.moveaxis` does."""
        order = list(range(x.ndim))
        order.insert(normalize_axis(destination, x.ndim), order.pop(normalize_axis(source, x.ndim)))
        return self.transpose(x, order)
