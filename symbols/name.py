"""`mx.name`: automatic names, such as `convolution0`. Weights are saved under them, so they must equal MXNet's."""

from __future__ import annotations

from collections import Counter
from contextvars import ContextVar, Token
from typing import Self

__all__ = ["NameManager", "Prefix"]


class NameManager:
    """Numbers the nodes that have no name. Inside `with NameManager():`, the numbers start again from 0."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._entered: list[Token[NameManager]] = []

    def get(self, name: str | None, hint: str) -> str:
        """Return `name` if there is one, and otherwise `hint` followed by its next number."""
        if name:
            return name
        self._counts[hint] += 1
        return f"{hint}{self._counts[hint] - 1}"

    def __enter__(self) -> Self:
        self._entered.append(_current.set(self))
        return self

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._entered.pop())


class Prefix(NameManager):
    """Puts a prefix before the name of every node that is created inside `with Prefix("stage1_"):`."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        return self._prefix + super().get(name, hint)


_OUTERMOST = NameManager()
_current = ContextVar("names", default=_OUTERMOST)


def choose_name(name: str | None, hint: str) -> str:
    """Name a node or a block with the innermost active `NameManager`."""
    return _current.get().get(name, hint)
