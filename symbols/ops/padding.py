"""Padding the ends of axes."""

from __future__ import annotations

from typing import Literal

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import Array, Shape, Type
from symbols.core.errors import ShapeError, require
from symbols.core.registry import Operator, operator
from symbols.ops.binary import as_element


class Padding(Operator):
    def widths(self) -> list[Ints]:
        """The padding before and after each axis."""
        raise NotImplementedError

    def filler(self) -> float:
        return self.attributes()["constant_value"]

    def validate(self) -> None:
        is_valid = all(len(pair) == 2 and min(pair) >= 0 for pair in self.widths())
        require(self.widths() and is_valid, "pad_width must have two non-negative widths for each axis")

    def infer(self, data: Type) -> Shape:
        shape = data.expect(*[None] * len(self.widths()))
        if self.attributes()["mode"] != "constant" and any(dim == 0 and any(w) for dim, w in zip(shape, self.widths())):
            raise ShapeError("an empty axis can only be padded with a constant")
        return tuple(dim + sum(pair) for dim, pair in zip(shape, self.widths()))

    def run(self, data: Array) -> Array:
        if (mode := self.attributes()["mode"]) != "constant":
            return np.pad(data, self.widths(), mode)
        return np.pad(data, self.widths(), constant_values=as_element(self.filler(), data.dtype))


@operator("Pad", "pad")
class Pad(Padding):
    """Pads with a constant, the edge value, or a reflection, which must be shorter than the axis."""

    mode: Literal["constant", "edge", "reflect"]
    pad_width: Ints
    constant_value: float = 0

    def widths(self) -> list[Ints]:
        return [self.pad_width[at : at + 2] for at in range(0, len(self.pad_width), 2)]

    def infer(self, data: Type) -> Shape:
        shape = super().infer(data)
        for dim, pair in zip(data.shape, self.widths()):
            if self.mode == "reflect" and isinstance(dim, int) and max(pair) >= dim > 0:
                raise ShapeError(f"an axis of size {dim} is too short to reflect {max(pair)} elements")
        return shape


@operator("_npi_pad")
class NumpyPad(Padding):
    """Pads as NumPy does. MXNet 2 calls the constant `constant_values`."""

    pad_width: tuple[Ints, ...]
    mode: Literal["constant", "edge", "maximum", "minimum", "reflect", "symmetric"] = "constant"
    constant_value: float = 0
    reflect_type: Literal["even"] = "even"
    constant_values: float = 0

    def widths(self) -> list[Ints]:
        return list(self.pad_width)

    def filler(self) -> float:
        return self.constant_value or self.constant_values
