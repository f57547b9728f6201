"""The table that maps each MXNet operator to the function that translates it to ONNX."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from mx2onnx.ir.graph import Value
from symbols.core.registry import Composite, Operator, lookup

Translation = Callable[..., Value | Sequence[Value]]
F = TypeVar("F", bound=Translation)

TRANSLATIONS: dict[type[Operator], Translation] = {}
_NEEDS: dict[Translation | None, Sequence[str]] = {}


def register(*operators: type[Operator] | str, needs: Sequence[str] = ()) -> Callable[[F], F]:
    """Return a decorator that registers a function as the translation of operators, replacing any earlier one.

    The function is called as `translation(builder, op, *inputs)`. It returns a `Value` or a list of them, which are
    then cast to the operator's result types.

    Args:
        operators: Operator classes or names. A translation for a base class applies to all its subclasses.
        needs: ONNX operators that the translation requires and that some opsets lack.

    Raises:
        UnsupportedError: A name is not that of a known operator.

    Example:
        >>> @mx2onnx.register("softsign")
        ... def softsign(g, op, data):
        ...     return data / (g.Abs(data) + 1)
    """

    def enter(translation: F) -> F:
        TRANSLATIONS.update((lookup(each) if isinstance(each, str) else each, translation) for each in operators)
        _NEEDS[translation] = needs
        return translation

    return enter


def translation_of(operator: type[Operator]) -> Translation | None:
    return next((TRANSLATIONS[each] for each in operator.__mro__ if each in TRANSLATIONS), None)


def required_onnx_operators(operator: type[Operator]) -> Sequence[str]:
    return _NEEDS.get(translation_of(operator), ())


register(Composite)(lambda g, op, *inputs: op.compose(g.mx, *inputs))
