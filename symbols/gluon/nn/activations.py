"""Activation layers."""

from __future__ import annotations

from types import ModuleType
from typing import Unpack

from symbols.core.errors import require
from symbols.dsl.tensor import Tensor
from symbols.gluon.base import BlockOptions
from symbols.gluon.block import HybridBlock
from symbols.initializer import Constant, InitializerLike


class Activation(HybridBlock):
    """Applies the function named by `activation`: "relu", "sigmoid", "tanh", "softrelu" or "softsign"."""

    def __init__(self, activation: str, **kwargs: Unpack[BlockOptions]) -> None:
        self._act_type = activation
        super().__init__(**kwargs)

    def _alias(self) -> str:
        return self._act_type

    _repr_settings = _alias

    def hybrid_forward(self, F: ModuleType, x: Tensor) -> Tensor:
        return F.Activation(x, act_type=self._act_type, name="fwd")


class LeakyReLU(HybridBlock):
    """Computes `alpha * x` below zero, and `x` above."""

    def __init__(self, alpha: float, **kwargs: Unpack[BlockOptions]) -> None:
        require(alpha >= 0, f"LeakyReLU's alpha must not be negative, but is {alpha}")
        super().__init__(**kwargs)
        self._alpha = alpha

    def hybrid_forward(self, F: ModuleType, x: Tensor) -> Tensor:
        return F.LeakyReLU(x, act_type="leaky", slope=self._alpha, name="fwd")


class PReLU(HybridBlock):
    """A leaky ReLU whose slope is learned: either a single slope, or one for each of `in_channels`."""

    def __init__(
        self, alpha_initializer: InitializerLike = None, in_channels: int = 1, **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(**kwargs)
        self.alpha = self.params.get("alpha", shape=in_channels, init=alpha_initializer or Constant(0.25))

    def hybrid_forward(self, F: ModuleType, x: Tensor, alpha: Tensor) -> Tensor:
        return F.LeakyReLU(x, alpha, act_type="prelu", name="fwd")


class ELU(HybridBlock):
    """Computes `alpha * (exp(x) - 1)` below zero, and `x` above."""

    def __init__(self, alpha: float = 1.0, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._alpha = alpha

    def hybrid_forward(self, F: ModuleType, x: Tensor) -> Tensor:
        return F.LeakyReLU(x, act_type="elu", slope=self._alpha)


class SELU(HybridBlock):
    """The scaled, self-normalising form of ELU."""

    def hybrid_forward(self, F: ModuleType, x: Tensor) -> Tensor:
        return F.LeakyReLU(x, act_type="selu", name="fwd")


class GELU(HybridBlock):
    """Multiplies `x` by the cumulative normal distribution at `x`."""

    def hybrid_forward(self, F: ModuleType, x: Tensor) -> Tensor:
        return F.LeakyReLU(x, act_type="gelu", name="fwd")


class Swish(HybridBlock):
    """Computes `x * sigmoid(beta * x)`."""

    def __init__(self, beta: float = 1.0, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._beta = beta

    def hybrid_forward(self, F: ModuleType, x: Tensor) -> Tensor:
        return x * F.sigmoid(self._beta * x, name="fwd")
