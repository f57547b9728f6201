"""Seeded inputs that suit their use: ids within the vocabulary, lengths within the sequence."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from symbols.core.dims import Array, Dim, DType, Type, Undetermined
from symbols.core.graph import Node, Output

_Range = tuple[int, int]


def draw(of: Type, whole: _Range | None, rng: np.random.Generator, positive: bool) -> Array:
    """Values for one input: from the range of `whole` numbers, if there is one."""
    shape, dtype = of.static_shape, of.dtype
    if whole or dtype.kind != "f":
        low, high = whole or _natural_range(dtype, positive)
        high = min(high, _first_unheld(dtype))
        return rng.integers(min(low, high - 1), high, shape).astype(dtype)
    return np.asarray(rng.uniform(0.05, 0.95, shape) if positive else rng.normal(size=shape)).astype(dtype)


def _natural_range(dtype: DType, positive: bool) -> _Range:
    """Pixels; or counts, where 0 might divide; or, if those gave NaN, a mask that lets everything through."""
    return (0, 256) if dtype.itemsize == 1 else (1, 2) if positive else (1, 5)


def _first_unheld(dtype: DType) -> int:
    """Up to where a type holds every whole number."""
    return 2 if dtype.kind == "b" else 2 ** np.finfo(dtype).nmant if dtype.kind == "f" else np.iinfo(dtype).max


def index_ranges(
    steps: Sequence[Node], types: Mapping[Output, Type], weights: Mapping[str, Array]
) -> dict[str, _Range]:
    """By variable: the range that keeps within bounds whatever indices and lengths are made of it."""
    ranges: dict[Output, _Range] = {}

    def narrow(tensor: Output, low: int, high: int) -> None:
        before = ranges.get(tensor, (low, high))
        ranges[tensor] = max(low, before[0]), min(high, before[1])

    counters = _counters(steps, types)
    for node in reversed(steps):
        for tensor, low, limit in _bounded_operands(node, types, counters):
            if isinstance(limit, int) and limit > 0:
                narrow(tensor, low, limit)
        # What a layer computes says nothing of its input; nor does a tensor that only lends its shape.
        if not any(x.node.is_variable and x.node.name in weights for x in node.operands):
            for output in filter(ranges.__contains__, node.outputs):
                for operand in node.value_operands:
                    narrow(operand, *((0, 2) if node.op.is_sum else ranges[output]))  # it sums a mask
    return {tensor.node.name: whole for tensor, whole in ranges.items() if tensor.node.is_variable}


def _bounded_operands(
    node: Node, types: Mapping[Output, Type], counters: Mapping[Output, Dim]
) -> Iterator[tuple[Output, int, Dim]]:
    op = node.op
    with contextlib.suppress(Undetermined):
        limits = op.index_limits(*op.spread([types[x] for x in node.operands]))
        for name, operand in zip(op.input_names(), node.operands):
            if name in limits:
                yield operand, int("length" in name), limits[name]
    if op.is_inequality:  # a mask is made by holding lengths against positions
        for counter, other in zip(node.operands, reversed(node.operands)):
            if counter in counters and other not in counters:
                yield other, 1, counters[counter] + 1


def _counters(steps: Sequence[Node], types: Mapping[Output, Type]) -> dict[Output, Dim]:
    """The tensors that are made of positions alone, with how many there are."""
    counters: dict[Output, Dim] = {}
    for node in steps:
        result = Output(node)
        if node.op.is_range and types[result].has_shape:
            counters[result] = types[result].size
        elif len(node.value_operands) == 1 and node.operands[0] in counters:
            counters[result] = counters[node.operands[0]]
    return counters
