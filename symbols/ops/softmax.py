"""Softmax, log-softmax and softmin."""

from __future__ import annotations

import math
from typing import ClassVar, Literal

import numpy as np

from symbols.core.dims import FLOAT32, Array, Dim, DType, Shape, Type, normalize_axis
from symbols.core.errors import require
from symbols.core.registry import Composer, Composite, Operator, TensorLike, operator
from symbols.ops.broadcasting import BroadcastLike
from symbols.runtime import kernels


@operator("softmax", "_npx_softmax")
class Softmax(Operator):
    """Probabilities along an axis. With `use_length`, positions from `length` on get zero."""

    any_dtype = ("length",)
    sign: ClassVar[int] = 1
    is_logarithm: ClassVar[bool] = False

    axis: int = -1
    temperature: float | None = None
    dtype: DType | None = None
    use_length: bool | None = False

    def validate(self) -> None:
        require(self.temperature != 0, "temperature must not be 0")

    def takes(self, name: str) -> bool:
        return bool(self.use_length)

    @property
    def divisor(self) -> float:
        return self.sign * (self.temperature or 1.0)

    def working_dtype(self, dtype: DType) -> DType:
        """The wider of the data's type and the result's."""
        return dtype if self.dtype is None else np.promote_types(dtype, self.dtype)

    def infer_dtype(self, data: Type, length: Type | None) -> DType:
        source = data.default_dtype(self.dtype or FLOAT32)
        require((self.dtype or source).kind == "f", f"the result must be floating-point, not {self.dtype or source}")
        return self.dtype or source

    def infer(self, data: Type, length: Type | None) -> Shape:
        axis = normalize_axis(self.axis, data.ndim)
        if length:
            length.expect(*data.shape[:axis] + data.shape[axis + 1 :] or (1,))
        return data.shape

    def index_limits(self, data: Type, length: Type | None = None) -> dict[str, Dim]:
        return {"length": data.shape[self.axis] + 1} if self.use_length else {}

    def run(self, data: Array, length: Array | None = None) -> Array:
        x = data.astype(self.working_dtype(data.dtype), copy=False)
        return kernels.activation.softmax(x, self.axis % x.ndim, 1 / self.divisor, length, self.is_logarithm)


class _WithoutLength(Softmax):
    def validate(self) -> None:
        super().validate()
        require(not self.use_length, "use_length is only supported by softmax")


@operator("log_softmax", "_npx_log_softmax")
class LogSoftmax(_WithoutLength):
    """The logarithm of softmax."""

    is_logarithm = True


@operator("softmin")
class Softmin(_WithoutLength):
    """The softmax of the negated data."""

    sign = -1


@operator("SoftmaxActivation")
class SoftmaxActivation(Composite):
    """Softmax along the last axis or, in `channel` mode, along axis 1."""

    attribute_aliases: ClassVar = {"type": "mode"}  # its name until May 2016

    mode: Literal["channel", "instance"] = "instance"

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        return F.softmax(data, axis=1 if self.mode == "channel" else -1)


@operator("masked_softmax", "_npx_masked_softmax")
class MaskedSoftmax(Composite):
    """Softmax over the elements where `mask` is true; the others get 0. It is an operator of MXNet 2."""

    floats_only = True
    any_dtype = ("mask",)
    is_logarithm: ClassVar[bool] = False

    axis: int = -1
    temperature: float | None = None
    normalize: bool | None = True  # whether the maximum is subtracted first, which only matters for overflow

    def infer(self, data: Type, mask: Type) -> Shape:
        if not mask.has_shape:
            mask.expect(*data.shape)
        normalize_axis(self.axis, data.ndim)
        return BroadcastLike().infer(mask, data)

    def index_limits(self, data: Type, mask: Type) -> dict[str, Dim]:
        return {"mask": 2}

    def compose(self, F: Composer, data: TensorLike, mask: TensorLike) -> TensorLike:
        softmax = (LogSoftmax if self.is_logarithm else Softmax)(axis=self.axis, temperature=self.temperature)
        out = F(softmax, F._npi_where_rscalar(mask, data, scalar=-math.inf))
        return F._npi_where_rscalar(mask, out, scalar=-math.inf if self.is_logarithm else 0)


@operator("masked_log_softmax", "_npx_masked_log_softmax")
class MaskedLogSoftmax(MaskedSoftmax):
    """The logarithm of `masked_softmax`."""

    is_logarithm = True
