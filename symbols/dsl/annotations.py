"""Annotations are node attributes, such as `__lr_mult__`, that do not affect what the node computes."""

from __future__ import annotations

from collections.abc import Mapping
from contextvars import ContextVar, Token
from types import MappingProxyType
from typing import Self

from symbols.core.attrs import to_text

# Scripts may write these without the underscores.
_SHORTHANDS = frozenset({"ctx_group", "force_mirroring", "lr_mult", "mirror_stage", "profiler_scope", "wd_mult"})

_current = ContextVar[Mapping[str, str]]("annotations", default=MappingProxyType({}))


class AttrScope:
    """Adds annotations to every node that is created inside `with AttrScope(ctx_group="a"):`."""

    def __init__(self, **kwargs: str) -> None:
        self._attrs = kwargs
        self._entered: list[Token[Mapping[str, str]]] = []

    def __enter__(self) -> Self:
        self._entered.append(_current.set(with_scope(self._attrs)))
        return self

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._entered.pop())


def as_stored(attrs: Mapping[str, object]) -> dict[str, str]:
    """Convert attributes to the text that a node stores, with shorthands such as `lr_mult` spelt out."""
    return {f"__{key}__" if key in _SHORTHANDS else key: to_text(value) for key, value in attrs.items()}


def as_listed(attrs: Mapping[str, str]) -> dict[str, str]:
    """Return a node's attributes as MXNet lists them: an annotation that has a shorthand appears under both names."""
    return {**attrs, **{key: attrs[f"__{key}__"] for key in sorted(_SHORTHANDS) if f"__{key}__" in attrs}}


def with_scope(attrs: Mapping[str, object]) -> dict[str, str]:
    """Like `as_stored`, with the annotations of the enclosing `AttrScope` added."""
    return {**_current.get(), **as_stored(attrs)}
