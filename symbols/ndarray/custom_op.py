"""The base classes of operators that are written in Python. Scripts use them through `mx.operator`."""

from __future__ import annotations

from collections.abc import Sequence

from numpy.typing import DTypeLike

from symbols.context import Context
from symbols.ndarray.ndarray import NDArray

_Shapes = Sequence[Sequence[int]]
_DTypes = Sequence[DTypeLike]


class CustomOp:
    """The computation of a custom operator. A subclass defines `forward`; its `backward` is never called."""

    def forward(
        self, is_train: bool, req: list[str], in_data: list[NDArray], out_data: list[NDArray], aux: list[NDArray]
    ) -> None:
        """Compute `out_data` from `in_data`, and store each result with `assign`."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def assign(self, dst: NDArray, req: str, src: NDArray) -> None:
        """Store `src` in `dst` as `req` asks: "write", "inplace", "add" or "null"."""
        if req != "null":
            dst[:] = dst + src if req == "add" else src


class CustomOpProp:
    """The description of a custom operator. Its constructor receives the node's attributes as strings."""

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> list[str]:
        return ["data"]

    def list_outputs(self) -> list[str]:
        return ["output"]

    def list_auxiliary_states(self) -> list[str]:
        return []

    def infer_shape(self, in_shape: _Shapes) -> Sequence[_Shapes]:
        """Return the shapes of the inputs, outputs and auxiliary states. Outputs default to the first input's."""
        return in_shape, [in_shape[0]] * len(self.list_outputs()), []

    def infer_type(self, in_type: _DTypes) -> Sequence[_DTypes]:
        """Like `infer_shape`, for the element types."""
        return in_type, [in_type[0]] * len(self.list_outputs()), [in_type[0]] * len(self.list_auxiliary_states())

    def create_operator(self, ctx: Context, in_shapes: _Shapes, in_dtypes: _DTypes) -> CustomOp:
        raise NotImplementedError(f"{type(self).__name__} must define create_operator")
