"""Which operator stands behind `a + b` or `maximum(a, b)`, for each mix of tensors and numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from symbols.dsl.tensor import Tensor

NUMBER_TYPES = (float, int, np.generic)


class Binary(NamedTuple):
    """Operators go by the alias that MXNet calls them by, since that is what names their nodes."""

    special_method: str | None
    on_numbers: Callable[[Any, Any], Any]
    on_arrays: str
    on_symbols: str
    number_right: str
    number_left: str

    def apply(self, kind: type[Tensor], lhs: Any, rhs: Any) -> Any:
        """The result, or `NotImplemented` if an operand is neither of `kind` nor a number."""
        if not all(isinstance(operand, (kind, *NUMBER_TYPES)) for operand in (lhs, rhs)):
            return NotImplemented
        if isinstance(lhs, kind) and isinstance(rhs, kind):
            return kind._call(self.on_arrays if kind._broadcasts else self.on_symbols, lhs, rhs)
        if isinstance(lhs, kind):
            return kind._call(self.number_right, lhs, scalar=rhs * 1)  # times one, so that True is written as 1
        if isinstance(rhs, kind):
            return kind._call(self.number_left, rhs, scalar=lhs * 1)
        return self.on_numbers(lhs, rhs).item() * 1


def _test(name: str, special_method: str | None, on_numbers: Callable[[Any, Any], Any], mirrored: str = "") -> Binary:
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
    "equal": _test("equal", "eq", np.equal),
    "not_equal": _test("not_equal", "ne", np.not_equal),
    "greater": _test("greater", "gt", np.greater, "lesser"),
    "greater_equal": _test("greater_equal", "ge", np.greater_equal, "lesser_equal"),
    "lesser": _test("lesser", "lt", np.less, "greater"),
    "lesser_equal": _test("lesser_equal", "le", np.less_equal, "greater_equal"),
    "logical_and": _test("logical_and", None, np.logical_and),
    "logical_or": _test("logical_or", None, np.logical_or),
    "logical_xor": _test("logical_xor", None, np.logical_xor),
}
ARITHMETIC = [BINARY[name] for name in ("add", "subtract", "multiply", "divide", "modulo", "power")]
"""The rows that also have a reflected form."""
IN_PLACE = ARITHMETIC[:-1]
"""As in MXNet, `x **= 2` makes a new array."""

BINARY |= {"true_divide": BINARY["divide"], "pow": BINARY["power"]}
