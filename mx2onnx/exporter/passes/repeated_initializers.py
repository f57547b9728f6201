"""Store equal initializers once, as tied weights are when a checkpoint saves them under two names."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

import numpy as np

from mx2onnx.ir.graph import Graph, Value
from symbols.core.dims import Array

_GLANCE = 64


def merge_repeated_initializers(graph: Graph) -> None:
    constants = {x: x.const for x in graph.initializers() if x.const is not None}
    # Only those that look alike at a glance are read in full.
    alike = _groups(constants, lambda x: (x.dtype, x.shape, constants[x].flat[:_GLANCE].tobytes()))
    equal = (group for candidates in alike for group in _groups(candidates, lambda x: _digest(constants[x])))
    kept: dict[Value, Value] = {}
    for group in equal:
        kept |= dict.fromkeys(group, max(group, key=lambda x: x.is_named))
    for node in (node for each in graph.all_graphs() for node in each.nodes):
        node.inputs = [None if x is None else kept.get(x, x) for x in node.inputs]


def _groups(values: Iterable[Value], key: Callable[[Value], Hashable]) -> list[list[Value]]:
    """Those of more than one."""
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return [group for group in groups.values() if len(group) > 1]


def _digest(array: Array) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).data).digest()
