"""Stores equal initializers once. Checkpoints often save tied weights under two names."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

import numpy as np

from mx2onnx.ir.graph import Graph, Value
from symbols.core.dims import Array

_PREFIX_LENGTH = 64


def merge_repeated_initializers(graph: Graph) -> None:
    """Make all nodes that read equal initializers read the same one.

    Before, where w1 equals w2:
        Gather(w1, ids); MatMul(x, w2)
    After:
        Gather(w1, ids); MatMul(x, w1)
    """
    constants = {x: x.const for x in graph.initializers() if x.const is not None}
    # Only initializers whose first elements are equal are read in full.
    alike = _groups(constants, lambda x: (x.dtype, x.shape, constants[x].flat[:_PREFIX_LENGTH].tobytes()))
    equal = (group for candidates in alike for group in _groups(candidates, lambda x: _digest(constants[x])))
    kept: dict[Value, Value] = {}
    for group in equal:
        kept |= dict.fromkeys(group, max(group, key=lambda x: x.is_named))
    graph.substitute(kept)


def _groups(values: Iterable[Value], key: Callable[[Value], Hashable]) -> list[list[Value]]:
    """Group values by key, and return the groups that have more than one member."""
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return [group for group in groups.values() if len(group) > 1]


def _digest(array: Array) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).data).digest()
