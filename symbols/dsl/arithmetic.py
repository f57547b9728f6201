"""The operators that implement `a + b` or `maximum(a, b)`, for each combination of tensors and numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

if TYPE_CHECKING:
    from symbols.dsl.tensor import Tensor

NUMBER_TYPES = (float, int, np.generic)

T = TypeVar("T", bound="Tensor")


class Binary(NamedTuple):
    """One binary function. Operators are listed by the alias that MXNet uses, because nodes are named after it."""

    special_method: str | None
    on_numbers: np.ufunc
    broadcasting: str
    elementwise: str
    number_right: str
    number_left: str

    def apply(self, kind: type[T], lhs: object, rhs: object) -> T:
        """Return the result, or `NotImplemented` if an operand is neither a tensor of this kind nor a number."""
        family = kind._family
        if isinstance(lhs, family) and isinstance(rhs, family):
            return kind._call(self.broadcasting if kind._broadcasts else self.elementwise, lhs, rhs)
        if isinstance(lhs, family) and isinstance(rhs, NUMBER_TYPES):
            return kind._call(self.number_right, lhs, scalar=without_bool(rhs))
        if isinstance(lhs, NUMBER_TYPES) and isinstance(rhs, family):
            return kind._call(self.number_left, rhs, scalar=without_bool(lhs))
        return NotImplemented


def without_bool(number: float | np.generic) -> float | np.generic:
    """An attribute must read `1`, not `True`."""
    return int(number) if isinstance(number, bool | np.bool_) else number


def _predicate(name: str, special_method: str | None, on_numbers: np.ufunc, mirrored: str = "") -> Binary:
    """`mirrored` is the predicate with its operands swapped, if that is a different one."""
    with_number = f"_{name}_scalar", f"_{mirrored or name}_scalar"
    return Binary(special_method, on_numbers, f"broadcast_{name}", f"_{name}", *with_number)


BINARY = {
    "add": Binary("add", np.add, "broadcast_add", "_Plus", "_PlusScalar", "_PlusScalar"),
    "subtract": Binary("sub", np.subtract, "broadcast_sub", "_Minus", "_MinusScalar", "_RMinusScalar"),
    "multiply": Binary("mul", np.multiply, "broadcast_mul", "_Mul", "_MulScalar", "_MulScalar"),
    "divide": Binary("truediv", np.divide, "broadcast_div", "_Div", "_DivScalar", "_RDivScalar"),
    "modulo": Binary("mod", np.mod, "broadcast_mod", "_Mod", "_ModScalar", "_RModScalar"),
    "power": Binary("pow", np.float_power, "broadcast_power", "_Power", "_PowerScalar", "_rpower_scalar"),
    "maximum": Binary(None, np.maximum, "broadcast_maximum", "_Maximum", "_MaximumScalar", "_MaximumScalar"),
    "minimum": Binary(None, np.minimum, "broadcast_minimum", "_Minimum", "_MinimumScalar", "_MinimumScalar"),
    "hypot": Binary(None, np.hypot, "broadcast_hypot", "_Hypot", "_HypotScalar", "_HypotScalar"),
    "equal": _predicate("equal", "eq", np.equal),
    "not_equal": _predicate("not_equal", "ne", np.not_equal),
    "greater": _predicate("greater", "gt", np.greater, "lesser"),
    "greater_equal": _predicate("greater_equal", "ge", np.greater_equal, "lesser_equal"),
    "lesser": _predicate("lesser", "lt", np.less, "greater"),
    "lesser_equal": _predicate("lesser_equal", "le", np.less_equal, "greater_equal"),
    "logical_and": _predicate("logical_and", None, np.logical_and),
    "logical_or": _predicate("logical_or", None, np.logical_or),
    "logical_xor": _predicate("logical_xor", None, np.logical_xor),
}
IN_PLACE = [BINARY[name] for name in ("add", "subtract", "multiply", "divide", "modulo")]
"""The functions that have an in-place form. As in MXNet, `x **= 2` makes a new array."""
REFLECTED = [*IN_PLACE, BINARY["power"]]
"""The functions that have a reflected form, such as `__radd__`."""

BINARY |= {"true_divide": BINARY["divide"], "pow": BINARY["power"]}
