"""Rules for operators that only copy elements. They keep the channels last if their inputs have them last."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symbols.core.dims import Array
from symbols.core.graph import Node, Output
from symbols.ops.broadcasting import Repeat, Tile
from symbols.ops.convolution import UpSampling
from symbols.ops.joining import Concat
from symbols.runtime.tuned.dispatch import rule
from symbols.runtime.tuned.planner import Planner


@rule(Concat)
def concat(planner: Planner, node: Node, op: Concat, *data: Output) -> bool:
    if op.dim is None:
        return False
    ends = np.cumsum([planner.shape(each)[op.dim] for each in data])
    for each, part in zip(data, np.split(_allocate(planner, node), ends[:-1], op.dim)):
        planner.copy(part, planner.read(each))
    return True


@rule(Repeat)
def repeat(planner: Planner, node: Node, op: Repeat, data: Output) -> bool:
    if op.axis is None:
        return False
    counts = [1] * len(planner.shape(data))
    counts[op.axis] = op.repeats
    _repeat_elements(planner, _allocate(planner, node), planner.read(data), counts)
    return True


@rule(UpSampling)
def upsampling(planner: Planner, node: Node, op: UpSampling, *data: Output) -> bool:
    if op.sample_type != "nearest" or len(data) > 1:
        return False
    _repeat_elements(planner, _allocate(planner, node), planner.read(data[0]), [1, 1, op.scale, op.scale])
    return True


@rule(Tile)
def tile(planner: Planner, node: Node, op: Tile, data: Output) -> bool:
    target, source = _allocate(planner, node), planner.read(data)
    source = source[(None,) * (target.ndim - source.ndim)]
    counts = [tiled // size for tiled, size in zip(target.shape, source.shape)]
    _copy_broadcast(planner, target, source, _interleave(counts, source.shape), new_axes=range(0, 2 * source.ndim, 2))
    return True


def _allocate(planner: Planner, node: Node) -> Array:
    planner.allocate(Output(node), any(map(planner.has_channels_last, node.operands)))
    return planner.arrays[Output(node)]


def _interleave(first: Sequence[int], second: Sequence[int]) -> list[int]:
    return [size for pair in zip(first, second) for size in pair]


def _repeat_elements(planner: Planner, target: Array, source: Array, counts: Sequence[int]) -> None:
    _copy_broadcast(planner, target, source, _interleave(source.shape, counts), new_axes=range(1, 2 * source.ndim, 2))


def _copy_broadcast(planner: Planner, target: Array, source: Array, shape: Sequence[int], new_axes: range) -> None:
    """Copy ``source``, broadcast along some new axes, to ``target`` with each of its axes split in two."""
    planner.copy(target.reshape(shape, copy=False), np.broadcast_to(np.expand_dims(source, tuple(new_axes)), shape))
