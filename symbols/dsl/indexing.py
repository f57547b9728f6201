"""NumPy's indexing, expressed with operators so that it can become part of a graph."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from symbols.core.errors import UnsupportedError, require
from symbols.dsl.tensor import Tensor

T = TypeVar("T", bound=Tensor)

_ALL = slice(None)


def take_part(x: T, items: Sequence[object], ndim: int | None = None) -> T:
    """Return `x[items]`. An item is an int, a slice, `None`, `...` or a tensor of integer indices.

    The ranks of `x` and of the index tensors are needed only for `...` and for more than one index tensor.
    """
    items = expand_ellipsis(items, ndim)
    bounds = [_as_slice(item) for item in items if item is not None]
    if any(part.start is not None or part.stop is not None or part.step is not None for part in bounds):
        begin, end, step = zip(*((part.start, part.stop, part.step) for part in bounds))
        x = x._call("slice", x, begin=begin, end=end, step=step)
    for axis, item in enumerate(items):
        if item is None:
            x = x._call("expand_dims", x, axis=axis)
    if dropped := [axis for axis, item in enumerate(items) if _is_integer(item)]:
        x = x._call("_np_squeeze", x, axis=dropped)
    remaining = [item for item in items if not _is_integer(item)]
    indices = {axis: item for axis, item in enumerate(remaining) if isinstance(item, x._family)}
    if not indices:
        return x
    # NumPy puts the indexed axes first, unless the index tensors and the ints are all next to each other.
    positions = [position for position, item in enumerate(items) if _is_integer(item) or isinstance(item, Tensor)]
    are_adjacent = positions[-1] - positions[0] < len(positions)
    return _gather(x, indices, destination=min(indices) if are_adjacent else 0)


def expand_ellipsis(items: Sequence[object], ndim: int | None) -> list[object]:
    position = next((position for position, item in enumerate(items) if item is ...), None)
    if position is None:
        return list(items)
    if ndim is None:
        raise UnsupportedError("a Symbol cannot be indexed with `...`, because its rank is unknown; use `:` instead")
    missing = ndim - sum(item is not None and item is not ... for item in items)
    return [*items[:position], *[_ALL] * missing, *items[position + 1 :]]


def _is_integer(item: object) -> bool:
    return isinstance(item, int | np.integer)


def _as_slice(item: object) -> slice:
    if isinstance(item, int | np.integer):
        return slice(item, item + 1 or None)
    require(isinstance(item, slice | Tensor), f"a {type(item).__name__} cannot be used as an index")
    return item if isinstance(item, slice) else _ALL


def _gather(x: T, indices: dict[int, T], destination: int) -> T:
    """Index the given axes, and put the axes of the broadcast indices at `destination`."""
    if list(indices) == [destination]:
        return x._call("take", x, indices[destination], axis=destination, mode="wrap")
    add = functools.partial(x._call, "_npi_add")
    coordinates = [x._call("cast", each, dtype="int64") for each in indices.values()]
    zeros = functools.reduce(add, (x._call("zeros_like", each) for each in coordinates))
    x = x._call("_np_moveaxis", x, source=list(indices), destination=range(len(indices)))
    x = x._call("gather_nd", x, x._call("stack", *(add(each, zeros) for each in coordinates), axis=0))
    if destination:
        x = x._call(
            "_np_moveaxis", x, source=range(zeros.ndim), destination=range(destination, destination + zeros.ndim)
        )
    return x
