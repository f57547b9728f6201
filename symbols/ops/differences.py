"""Differences between neighbouring elements."""

from __future__ import annotations

from symbols.core.dims import normalize_axis
from symbols.core.errors import require
from symbols.core.registry import Composer, Composite, TensorLike, operator

_MAX_ORDER = 64  # each order adds nodes to the export; MXNet's own coefficients overflow above 33


@operator("_npi_diff")
class Diff(Composite):
    """Subtracts each element from the next one along an axis, `n` times over."""

    n: int = 1
    axis: int = -1

    def validate(self) -> None:
        require(0 <= self.n <= _MAX_ORDER, f"attribute 'n' must be between 0 and {_MAX_ORDER}")

    def compose(self, F: Composer, a: TensorLike) -> TensorLike:
        whole = (None,) * normalize_axis(self.axis, a.ndim)
        for _ in range(self.n):
            later = F.slice(a, begin=(*whole, 1), end=(*whole, None))
            a = F.elemwise_sub(later, F.slice(a, begin=(*whole, None), end=(*whole, -1)))
        return a


@operator("_npi_ediff1d")
class FlatDiff(Composite):
    """The differences of the flattened tensor, with optional numbers or further inputs before and after them."""

    to_begin_arr_given: bool = False
    to_end_arr_given: bool = False
    to_begin_scalar: float | None = None
    to_end_scalar: float | None = None

    def takes(self, name: str) -> bool:
        return self.to_begin_arr_given + self.to_end_arr_given >= (1 if name == "input2" else 2)

    def compose(
        self, F: Composer, input1: TensorLike, input2: TensorLike | None = None, input3: TensorLike | None = None
    ) -> TensorLike:
        data, *tensors = (F.Reshape(x, shape=(-1,)) for x in (input1, input2, input3) if x is not None)

        def extra(is_tensor: bool, number: float | None) -> TensorLike | None:
            if is_tensor:
                return tensors.pop(0)
            return None if number is None else F._full(shape=(1,), value=number, dtype=data.dtype)

        before = extra(self.to_begin_arr_given, self.to_begin_scalar)
        after = extra(self.to_end_arr_given, self.to_end_scalar)
        return F.Concat(before, F(Diff(), data), after, dim=0)
