"""Helpers for the nested lists of tensors that blocks and loop bodies take and return."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

T = TypeVar("T")
Nested: TypeAlias = T | Sequence["Nested[T]"]


def flatten(nested: object) -> list[Any]:
    """Return the leaves of nested lists and tuples, in order."""
    if isinstance(nested, list | tuple):
        return [leaf for item in nested for leaf in flatten(item)]
    return [nested]


def nest_like(template: object, leaves: Iterable[object]) -> Any:
    """The inverse of `flatten`: arrange `leaves` in the same lists and tuples as `template`."""
    remaining = iter(leaves)
    if not isinstance(template, list | tuple):
        return next(remaining)
    items = [nest_like(item, remaining) for item in template]
    return items if isinstance(template, list) else tuple(items)


def as_list(value: T | Sequence[T] | None) -> list[T]:
    """Turn one item, a list or tuple of items, or `None` into a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [cast(T, value)]
