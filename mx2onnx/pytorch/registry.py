"""The table that maps each MXNet operator to the function that translates it to PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from mx2onnx.pytorch.code import Code
from mx2onnx.translations import Translations
from symbols.core.registry import Composite, Operator

Translation = Callable[..., Code | Sequence[Code]]
_T = TypeVar("_T", bound=Translation)

TRANSLATIONS = Translations[Code | Sequence[Code]]()


def register(*operators: type[Operator] | str) -> Callable[[_T], _T]:
    """Return a decorator that registers a function as the translation of operators, replacing any earlier one.

    The function is called as `translation(builder, op, *inputs)`. It returns an expression, or a list with one for each
    output. One that has another element type than MXNet's result must say so, with `builder.let(code, dtype)`.

    Args:
        operators: Operator classes or names. A translation for a base class applies to all its subclasses.

    Example:
        >>> from mx2onnx.pytorch import F, register
        >>> @register("softsign")
        ... def softsign(b, op, data):
        ...     return F.softsign(data)
    """

    def enter(translation: _T) -> _T:
        TRANSLATIONS.add(operators, translation)
        return translation

    return enter


register(Composite)(lambda b, op, *inputs: op.compose(b.mx, *inputs))
