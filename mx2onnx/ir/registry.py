"""The table that maps each MXNet operator to the function that translates it to ONNX."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from mx2onnx.ir.graph import Value
from mx2onnx.translations import Translations
from symbols.core.registry import Composite, Operator

Translation = Callable[..., Value | Sequence[Value]]
F = TypeVar("F", bound=Translation)

TRANSLATIONS = Translations[Value | Sequence[Value]]()
_NEEDS: dict[Translation | None, Sequence[str]] = {}


def register(*operators: type[Operator] | str, needs: Sequence[str] = ()) -> Callable[[F], F]:
    """Return a decorator that enters a function into the table. `mx2onnx.register` describes the arguments."""

    def enter(translation: F) -> F:
        TRANSLATIONS.add(operators, translation)
        _NEEDS[translation] = needs
        return translation

    return enter


def required_onnx_operators(operator: type[Operator]) -> Sequence[str]:
    return _NEEDS.get(TRANSLATIONS.find(operator), ())


register(Composite)(lambda g, op, *inputs: op.compose(g.mx, *inputs))
