"""The table of translations that each back end keeps."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from symbols.core.graph import Node
from symbols.core.registry import OPERATORS, Operator, lookup

_Result = TypeVar("_Result")


class Translations(dict[type[Operator], Callable[..., _Result]]):
    """The function that translates each operator. An entry for a base class applies to all its subclasses."""

    def add(self, operators: Iterable[type[Operator] | str], translation: Callable[..., _Result]) -> None:
        self.update((lookup(key) if isinstance(key, str) else key, translation) for key in operators)

    def find(self, operator: type[Operator]) -> Callable[..., _Result] | None:
        return next((self[base] for base in operator.__mro__ if base in self), None)

    def covers(self, node: Node) -> bool:
        return node.is_supported and self.find(OPERATORS[node.kind]) is not None
