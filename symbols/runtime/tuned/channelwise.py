"""Rules for the layers that treat each channel of an image by itself."""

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
from symbols.runtime.kernels.simd import epilogue, window
from symbols.runtime.tuned.fusion import NORMS, Tail, norm_of
from symbols.runtime.tuned.plan import Plan, rule


@rule("Pooling")
def pooling(plan: Plan, node: Node, op: Pooling, data: Output) -> bool:
    if channel_axis(op.layout) != 1 or op.pool_type == "lp":
        return False
    batch, channels, *space = plan.shape(data)
    windows = zip(op.kernel, op.stride, op.pad)
    axes = list(map(window.Axis, space)) if op.global_pool else [window.Axis(k, s, 1, pad) for k, s, pad in windows]
    image, out = plan.dense(data, channels_last=True), Tail(plan, node).output(channels_last=True)
    taps = window.taps(image, axes, out.values)
    if op.pool_type == "max":
        plan.add(window.maximum(image, taps, out))
        return True
    # The conventions differ in what they divide a sum by. Pooling an image of ones tells.
    ones = np.ones((batch, 1, *space), FLOAT32)
    scales = op.run(ones).ravel() / np.maximum(np.diff(taps.starts)[taps.patterns], 1)
    weights = np.ones((math.prod(axis.size for axis in axes), channels), FLOAT32)
    plan.add(window.weighted_sum(image, taps, weights, np.zeros(channels), scales, out))
    return True


@rule("_contrib_AdaptiveAvgPooling2D")
def adaptive_pooling(plan: Plan, node: Node, op: AdaptiveAveragePooling, data: Output) -> bool:
    return op.output_size == (1, 1) and pooling(plan, node, Pooling(pool_type="avg", global_pool=True), data)


@rule(*NORMS)
def batch_norm(plan: Plan, node: Node, op: BatchNorm, data: Output, *statistics: Output) -> bool:
    """One that follows no layer into which it could be folded."""
    rank = len(plan.shape(data))
    if rank < 3 or not (norm := norm_of(plan, node, 1)):
        return False
    image = plan.dense(data, channels_last=True)
    out = Tail(plan, node).output(channels_last=True)
    taps = window.taps(image, [window.Axis()] * (rank - 2), out.values)
    plan.add(window.weighted_sum(image, taps, *norm, np.ones(1), out))
    return True


@rule("Pad")
def pad(plan: Plan, node: Node, op: Pad, data: Output) -> bool:
    before = op.pad_width[4::2]
    if op.mode != "constant" or op.constant_value or any(op.pad_width[:4]) or not before:
        return False
    shift_image(plan, plan.dense(data, channels_last=True), before, Tail(plan, node).output(channels_last=True))
    return True


def shift_image(plan: Plan, image: Array, pads: Iterable[int], out: epilogue.Output) -> None:
    """Copy an image into one of any size, after `pads` zeros along each axis. A negative number crops."""
    taps, channels = window.taps(image, [window.Axis(pad=pad) for pad in pads], out.values), image.shape[-1]
    plan.add(window.weighted_sum(image, taps, np.ones(channels), np.zeros(channels), np.ones(1), out))
