"""The base class of losses. MXNet's own losses are placeholders, which `symbols.compat.training` adds."""

from __future__ import annotations

from types import ModuleType

from symbols.dsl.tensor import Tensor
from symbols.gluon.block import HybridBlock
from symbols.gluon.parameter import ParameterDict

__all__ = ["Loss"]


class Loss(HybridBlock):
    """A block that scores predictions against labels. `weight` scales the result."""

    def __init__(
        self, weight: float | None, batch_axis: int, prefix: str | None = None, params: ParameterDict | None = None
    ) -> None:
        super().__init__(prefix, params)
        self._weight, self._batch_axis = weight, batch_axis


# Libraries import these two helpers for their own losses.


def _apply_weighting(
    F: ModuleType, loss: Tensor, weight: float | None = None, sample_weight: Tensor | None = None
) -> Tensor:
    if sample_weight is not None:
        loss = F.broadcast_mul(loss, sample_weight)
    return loss if weight is None else F._internal._mul_scalar(loss, scalar=weight)


def _reshape_like(F: ModuleType, x: Tensor, y: Tensor) -> Tensor:
    return F.reshape_like(x, y)
