"""The table of translations."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from symbols.core.registry import Composite, Operator, lookup

Translation = Callable[..., Any]
F = TypeVar("F", bound=Translation)

TRANSLATIONS: dict[type[Operator], Translation] = {}
_NEEDS: dict[Translation | None, Sequence[str]] = {}


def register(*operators: type[Operator] | str, needs: Sequence[str] = ()) -> Callable[[F], F]:
    """Make a function the translation of operators, given as classes or by name, in place of any that they had.

    It is called as `translation(builder, op, *inputs)`, and returns a `Value` or a list of them, which are then cast to
    the operator's result types. The translation of a family's base class serves all its members.
    `needs` names the ONNX operators that it cannot do without, and that some opsets lack.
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
