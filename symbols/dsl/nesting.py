"""Tensors in nested lists, as blocks and loop bodies take and return them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


def flatten(nested: Any) -> list[Any]:
    if isinstance(nested, list | tuple):
        return [leaf for item in nested for leaf in flatten(item)]
    return [nested]


def nest_like(template: Any, leaves: Iterable[Any]) -> Any:
    """The inverse of `flatten`: arrange `leaves` in lists and tuples as the template's are."""
    remaining = iter(leaves)
    if not isinstance(template, list | tuple):
        return next(remaining)
    items = [nest_like(item, remaining) for item in template]
    return items if isinstance(template, list) else tuple(items)


def as_list(value: Any) -> list[Any]:
    """One thing, several or `None`, as a list."""
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]
