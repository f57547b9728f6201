"""The dense layer, and dropout."""

from __future__ import annotations

from typing import Literal

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import Array, Shape, Type, normalize_axis, product, static
from symbols.core.errors import require
from symbols.core.registry import Operator, operator
from symbols.ops.products import matmul
from symbols.runtime.rng import generator


@operator("FullyConnected", "_npx_fully_connected", "_sparse_FullyConnected")
class FullyConnected(Operator):
    """A dense layer over all axes but the first or, without `flatten`, over the last."""

    floats_only = True

    num_hidden: int
    no_bias: bool = False
    flatten: bool = True

    def validate(self) -> None:
        require(self.num_hidden > 0, "num_hidden must be positive")

    def takes(self, name: str) -> bool:
        return not self.no_bias

    def data_layout(self) -> str:
        return "N" if self.flatten else ""

    def infer(self, data: Type, weight: Type, bias: Type | None) -> Shape:
        weight.expect(self.num_hidden, None)
        if bias:
            is_column = bias.has_shape and bias.ndim == 2  # as MXNet stores a sparse bias
            bias.expect(*((self.num_hidden, 1) if is_column else (self.num_hidden,)))
        require(data.ndim, "data must have at least one axis")
        kept = 1 if self.flatten else data.ndim - 1
        weight.expect(self.num_hidden, product(data.shape[kept:]))
        return *data.shape[:kept], self.num_hidden

    def run(self, data: Array, weight: Array, bias: Array | None = None) -> Array:
        out = matmul(data.reshape(len(data), weight.shape[1]) if self.flatten else data, weight.T)
        if bias is not None:
            out += bias.ravel()
        return out


@operator("Dropout", "_npx_dropout")
class Dropout(Operator):
    """Returns its input, unless `mode` is `always`. Then it drops random elements, sharing the mask along `axes`."""

    p: float = 0.5
    mode: Literal["always", "training"] = "training"
    axes: Ints = ()

    def validate(self) -> None:
        require(0 <= self.p <= 1, "p must be between 0 and 1")

    def is_random(self) -> bool:
        return self.mode == "always" and self.p > 0

    @property
    def gain(self) -> float:
        """The factor by which the remaining elements are scaled."""
        return 1 / (1 - self.p) if self.p < 1 else 0.0

    def mask_shape(self, shape: Shape) -> Shape:
        shared = {normalize_axis(axis, len(shape)) for axis in self.axes}
        return tuple(1 if axis in shared else dim for axis, dim in enumerate(shape))

    def infer(self, data: Type) -> Shape:
        if self.is_random():
            self.mask_shape(data.shape)  # checks the axes
        return data.shape

    def run(self, data: Array) -> Array:
        if not self.is_random():
            return data
        kept = generator.random(static(self.mask_shape(data.shape))) >= self.p
        return data * np.where(kept, self.gain, 0)
