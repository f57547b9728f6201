"""Rules for layers that treat each channel of an image separately."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from symbols.core.dims import FLOAT32, Array
from symbols.core.graph import Node, Output
from symbols.ops.convolution import channel_axis
from symbols.ops.normalization import BatchNorm
from symbols.ops.padding import Pad
from symbols.ops.pooling import AdaptiveAveragePooling, Pooling
from symbols.runtime.kernels.simd import window
from symbols.runtime.kernels.simd.epilogue import Destination
from symbols.runtime.tuned.dispatch import rule
from symbols.runtime.tuned.fusion import Fusion, as_channel_scaling, scale_and_shift
from symbols.runtime.tuned.planner import Planner


@rule(Pooling)
def pooling(planner: Planner, node: Node, op: Pooling, data: Output) -> bool:
    if channel_axis(op.layout) != 1 or op.pool_type not in ("max", "avg", "sum"):
        return False
    batch, channels, *space = planner.shape(data)
    if op.global_pool:
        axes = [window.Axis(size) for size in space]
    else:
        axes = [window.Axis(size, stride, pad=pad) for size, stride, pad in zip(op.kernel, op.stride, op.pad)]
    image = planner.contiguous(data, channels_last=True)
    out = Fusion(planner, node).destination(channels_last=True)
    taps = window.taps(image, axes, out.values)
    if op.pool_type == "max":
        planner.add(window.maximum(image, taps, out))
        return True
    # The pooling conventions differ in what they divide a sum by. Pooling an image of ones reveals the divisor.
    pooled_ones = op.run(np.ones((batch, 1, *space), FLOAT32)).ravel()[taps.run_starts[:-1]]
    scales = pooled_ones / np.maximum(np.diff(taps.pattern_starts)[taps.patterns], 1)
    planner.add(window.weighted_sum(image, taps, _ones(math.prod(axis.size for axis in axes), channels), out, scales))
    return True


@rule(AdaptiveAveragePooling)
def adaptive_pooling(planner: Planner, node: Node, op: AdaptiveAveragePooling, data: Output) -> bool:
    return op.output_size == (1, 1) and pooling(planner, node, Pooling(pool_type="avg", global_pool=True), data)


@rule(BatchNorm)
def batch_norm(planner: Planner, node: Node, op: BatchNorm, data: Output, *statistics: Output) -> bool:
    """Run a BatchNorm that was not folded into the layer before it."""
    rank = len(planner.shape(data))
    if rank < 3 or not as_channel_scaling(planner, node, 1):
        return False
    filters = planner.constants.pack(node, statistics, lambda: window.filters(*scale_and_shift(planner, node, op)))
    image = planner.contiguous(data, channels_last=True)
    out = Fusion(planner, node).destination(channels_last=True)
    planner.add(window.weighted_sum(image, window.taps(image, [window.Axis()] * (rank - 2), out.values), filters, out))
    return True


@rule(Pad)
def pad(planner: Planner, node: Node, op: Pad, data: Output) -> bool:
    before = op.pad_width[4::2]
    if op.mode != "constant" or op.constant_value or any(op.pad_width[:4]) or not before:
        return False
    image = planner.contiguous(data, channels_last=True)
    shift_image(planner, image, before, Fusion(planner, node).destination(channels_last=True))
    return True


def shift_image(planner: Planner, image: Array, pads: Iterable[int], out: Destination) -> None:
    """Copy an image into one of any size, with ``pads`` zeros before it along each axis. A negative pad crops."""
    taps = window.taps(image, [window.Axis(pad=pad) for pad in pads], out.values)
    planner.add(window.weighted_sum(image, taps, _ones(1, image.shape[-1]), out))


def _ones(taps: int, channels: int) -> window.Filters:
    return window.filters(np.ones((taps, channels), FLOAT32), np.zeros(channels))
