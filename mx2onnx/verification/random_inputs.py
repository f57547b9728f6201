"""Random inputs that suit their use: token ids within the vocabulary, and lengths within the sequence."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from symbols.core.dims import Array, Dim, DType, Type, Undetermined
from symbols.core.graph import Node, Output

_Range = tuple[int, int]
"""The lowest integer, and one more than the highest."""

_MASK_RANGE = (0, 2)


def random_input(of: Type, integers: _Range | None, rng: np.random.Generator, positive: bool) -> Array:
    """Generate one input: integers from the given range if there is one, or else noise that suits its type."""
    shape, dtype = of.static_shape, of.dtype
    if integers or dtype.kind != "f":
        low, high = integers or _default_range(dtype, positive)
        high = min(high, _integer_limit(dtype))
        return np.asarray(rng.integers(min(low, high - 1), high, shape)).astype(dtype)
    return np.asarray(rng.uniform(0.05, 0.95, shape) if positive else rng.normal(size=shape)).astype(dtype)


def _default_range(dtype: DType, positive: bool) -> _Range:
    if dtype.itemsize == 1:
        return 0, 256  # pixels
    if positive:
        return 1, 2  # other values gave NaN, so this may be a mask, and ones let everything through
    return 1, 5  # counts, without 0, which might be a divisor


def _integer_limit(dtype: DType) -> int:
    """The type can hold every non-negative integer below this."""
    if dtype.kind == "f":
        return 2 ** np.finfo(dtype).nmant
    return 2 if dtype.kind == "b" else np.iinfo(dtype).max


def index_ranges(
    steps: Sequence[Node], types: Mapping[Output, Type], weights: Mapping[str, Array]
) -> dict[str, _Range]:
    """For each variable from which indices or lengths are computed, the range that keeps them within bounds."""
    ranges: dict[Output, _Range] = {}

    def narrow(tensor: Output, low: int, high: int) -> None:
        before = ranges.get(tensor, (low, high))
        ranges[tensor] = max(low, before[0]), min(high, before[1])

    positions = _position_tensors(steps, types)
    for node in reversed(steps):
        for tensor, low, limit in _bounded_operands(node, types, positions):
            if isinstance(limit, int) and limit > 0:
                narrow(tensor, low, limit)
        # A range passes back to the operands, except through a layer with weights, whose input can be anything.
        if not any(x.node.is_variable and x.node.name in weights for x in node.operands):
            for output in filter(ranges.__contains__, node.outputs):
                for operand in node.value_operands:
                    narrow(operand, *(_MASK_RANGE if node.op.is_sum else ranges[output]))
    return {tensor.node.name: integers for tensor, integers in ranges.items() if tensor.node.is_variable}


def _bounded_operands(
    node: Node, types: Mapping[Output, Type], positions: Mapping[Output, Dim]
) -> Iterator[tuple[Output, int, Dim]]:
    """Yield each operand that holds indices or lengths, with its range."""
    op = node.op
    with contextlib.suppress(Undetermined):
        limits = op.index_limits(*op.spread([types[x] for x in node.operands]))
        for name, operand in zip(op.input_names(), node.operands):
            if name in limits:
                yield operand, 1 if "length" in name else 0, limits[name]
    if op.is_inequality:  # a mask is made by comparing lengths with positions
        for operand, other in zip(node.operands, reversed(node.operands)):
            if operand in positions and other not in positions:
                yield other, 1, positions[operand] + 1


def _position_tensors(steps: Sequence[Node], types: Mapping[Output, Type]) -> dict[Output, Dim]:
    """The tensors that are computed from an `arange` alone, each with the length of that range."""
    positions: dict[Output, Dim] = {}
    for node in steps:
        result = Output(node)
        if node.op.is_range and types[result].has_shape:
            positions[result] = types[result].size
        elif len(node.value_operands) == 1 and node.operands[0] in positions:
            positions[result] = positions[node.operands[0]]
    return positions
