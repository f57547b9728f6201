"""The base class of the exporter's and the importer's tensors: a type, and Python operators with ONNX's meaning."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeVar

from symbols.core.dims import Typed

T = TypeVar("T", bound="Operand")


def _binary(op_type: str, reflected: bool = False) -> Callable[[T, Any], T]:
    return lambda self, other: self._node(op_type, *((other, self) if reflected else (self, other)))


class Operand(Typed):
    """A tensor whose arithmetic adds nodes to its graph. As in ONNX, both `/` and `//` truncate integers."""

    __array_ufunc__ = None  # makes NumPy hand `array + operand` to `__radd__`

    def _node(self, op_type: str, *operands: Any) -> Self:
        raise NotImplementedError

    def __bool__(self) -> bool:
        raise TypeError(
            "a tensor cannot be used as a Python condition, because its value is not known while the graph is built; "
            "use `is None` to test for an optional input, or Where to select values"
        )

    __add__, __radd__ = _binary("Add"), _binary("Add", True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", True)
    __floordiv__, __rfloordiv__ = _binary("Div"), _binary("Div", True)
    __mod__, __rmod__ = _binary("Mod"), _binary("Mod", True)
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __and__, __or__ = _binary("And"), _binary("Or")

    def __neg__(self) -> Self:
        return self._node("Neg", self)

    def __invert__(self) -> Self:
        return self._node("Not", self)
