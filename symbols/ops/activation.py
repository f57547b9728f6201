"""Activation layers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from symbols.core.dims import Array, Shape, Type, static, unify
from symbols.core.errors import ShapeError, located
from symbols.core.registry import Operator, lookup, operator
from symbols.ops.products import widened
from symbols.runtime import kernels

_SELU_ALPHA, _SELU_GAIN = 1.6732632423543772, 1.0507009873554805

# The activations that do not also exist as separate operators.
_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "softrelu": lambda x: np.logaddexp(x, 0),
    "log_sigmoid": lambda x: -np.logaddexp(-x, 0),
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
}


@operator("Activation", "_npx_activation")
class Activation(Operator):
    """Applies the function that `act_type` names to each element. MXNet 2 added `log_sigmoid` and `mish`."""

    floats_only = True

    act_type: Literal["relu", "sigmoid", "softrelu", "softsign", "tanh", "log_sigmoid", "mish"]

    def infer(self, data: Type) -> Shape:
        return data.shape

    def run(self, data: Array) -> Array:
        if self.act_type in _FUNCTIONS:
            return _FUNCTIONS[self.act_type](widened(data))
        return lookup(self.act_type)().compute(data)[0]


@operator("LeakyReLU", "_npx_leaky_relu")
class LeakyReLU(Operator):
    """ReLU variants that are not zero for negative values. `prelu` has a slope for each index along axis 1."""

    floats_only = True

    act_type: Literal["elu", "gelu", "gelu_erf", "gelu_tanh", "leaky", "prelu", "rrelu", "selu"] = "leaky"
    slope: float = 0.25
    lower_bound: float = 0.125
    upper_bound: float = 0.334

    def validate(self) -> None:
        if self.act_type == "gelu_erf":  # MXNet 2's name
            self.act_type = "gelu"

    def takes(self, name: str) -> bool:
        return self.act_type == "prelu"

    @property
    def fixed_slope(self) -> float:
        """At inference, `rrelu` uses the mean of the range of slopes that it was trained with."""
        return (self.lower_bound + self.upper_bound) / 2 if self.act_type == "rrelu" else self.slope

    @staticmethod
    def slope_shape(data: Shape, gamma: Shape) -> Shape:
        """The shape in which `gamma` is broadcast over the first two axes. A vector lies along axis 1 if it fits."""
        leading = data[:2]
        if len(gamma) == 1 and len(leading) == 2:
            mismatch = isinstance(data[1], int) and isinstance(gamma[0], int) and gamma[0] not in (1, data[1])
            return (*gamma, 1) if mismatch and gamma[0] == data[0] else (1, *gamma)
        if len(gamma) > len(leading):
            raise ShapeError(f"gamma of shape {gamma} has too many axes for data of shape {data}")
        return gamma or (1,) * len(leading)

    def infer(self, data: Type, gamma: Type | None) -> Shape:
        if gamma:
            slopes = gamma.shape if gamma.has_shape else gamma.expect(*data.shape[1:2] or (1,))
            with located(f"gamma of shape {slopes} does not match data of shape {data.shape}"):
                for dim, count in zip(data.shape, self.slope_shape(data.shape, slopes)):
                    if count != 1:
                        unify(dim, count)
        return data.shape

    def run(self, data: Array, gamma: Array | None = None) -> Array:
        if gamma is not None:
            slopes = gamma.reshape(static(self.slope_shape(data.shape, gamma.shape)))
            return kernels.activation.leaky(data, slopes)
        if self.act_type in ("leaky", "rrelu"):
            return kernels.activation.leaky(data, np.full((1,) * min(data.ndim - 1, 2), self.fixed_slope))
        x = widened(data)
        if self.act_type == "gelu_tanh":
            return (np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)) + 1) * 0.5 * x
        if self.act_type == "gelu":
            return (kernels.unary.erf(x / math.sqrt(2)) + 1) * 0.5 * x
        alpha, gain = (_SELU_ALPHA, _SELU_GAIN) if self.act_type == "selu" else (self.slope, 1)
        return gain * (np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0)))
