"""Rules for the layers that work on images, which they keep with the channels last."""

from __future__ import annotations

import math

import numpy as np

from symbols.dims import FLOAT32, Array
from symbols.graph import Node, Output
from symbols.kernels.simd import epilogue, product, window, winograd
from symbols.kernels.simd.memory import allocate, offsets, steps, stored
from symbols.kernels.simd.vector import LANES
from symbols.ops.convolution import Convolution, channel_axis
from symbols.ops.normalization import BatchNorm
from symbols.ops.pooling import Pooling
from symbols.tuned.buffers import physical
from symbols.tuned.fusion import NORMS, Tail, norm_of
from symbols.tuned.plan import Plan, rule

# Winograd's filters are four times as large, so each must serve enough tiles, and its transforms need enough channels.
_FEWEST_TILES = 16
_FEWEST_CHANNELS = 32


@rule("Convolution", "Convolution_v1")
def convolution(plan: Plan, node: Node, op: Convolution, data: Output, weight: Output, bias: Output | None) -> bool:
    if channel_axis(op.layout) != 1:
        return False
    tail = Tail(plan, node)
    filters, shift = tail.fold_norm(plan.constants[weight], bias, 1)
    out = tail.output(channels_last=True)
    if op.num_group == op.num_filter == plan.shape(data)[1]:
        image = plan.dense(data, channels_last=True)
        taps = window.taps(image, list(map(window.Axis, op.kernel, op.stride, op.dilate, op.pad)), out.values)
        plan.add(window.weighted_sum(image, taps, np.moveaxis(filters[:, 0], 0, -1), shift, np.ones(1), out))
    elif (
        (op.kernel, op.stride, op.dilate, op.num_group) == ((3, 3), (1, 1), (1, 1), 1)
        and winograd.tile_count(out.values.shape) >= _FEWEST_TILES
        and filters.shape[1] >= _FEWEST_CHANNELS
    ):
        _by_winograd(plan, op, plan.dense(data, channels_last=True), filters, shift, out)
    else:
        _by_patches(plan, op, _padded(plan, op, data), filters, shift, out)
    return True


def _padded(plan: Plan, op: Convolution, data: Output) -> Array:
    """The image, as (batch, *space, channels), within a border of zeros."""
    batch, channels, *space = plan.shape(data)
    sizes = [size + 2 * pad for size, pad in zip(space, op.pad)]
    if channels < LANES and data in plan.arrays:
        # The colours of a picture are too few to be worth moving. This border is written once, so is not shared.
        padded = allocate([batch, channels, *sizes])
        inside = (slice(pad, pad + size) for size, pad in zip(space, op.pad))
        plan.copy(padded[:, :, *inside], plan.arrays[data])
        return physical(padded, channels_last=True)
    image = plan.dense(data, channels_last=True)
    if not any(op.pad):
        return image
    padded = plan.scratch([batch, *sizes, channels])
    _scale_channels(plan, image, op.pad, np.ones(channels), np.zeros(channels), epilogue.output(padded))
    return padded


def _by_patches(plan: Plan, op: Convolution, image: Array, filters: Array, bias: Array, out: epilogue.Output) -> None:
    """One matrix product for each group, whose rows are the patches of the image."""
    batch_step, *space_steps, channel_step = steps(image)
    groups, channels = op.num_group, filters.shape[1]
    rows = offsets(out.values.shape[:-1], [batch_step, *np.multiply(space_steps, op.stride)])
    columns = offsets([*op.kernel, channels], [*np.multiply(space_steps, op.dilate), channel_step])
    left = product.Left(image, channels * channel_step, rows, columns)
    right = product.packed(np.moveaxis(filters, 1, -1).reshape(groups, -1, len(columns)).swapaxes(1, 2), bias)
    plan.add(
        product.multiply(left, right, out._replace(values=out.values.reshape(len(rows), groups, -1).swapaxes(0, 1)))
    )


def _by_winograd(plan: Plan, op: Convolution, image: Array, filters: Array, bias: Array, out: epilogue.Output) -> None:
    patches = winograd.places(image, out.values.shape, winograd.PATCH, op.pad)
    tiles = winograd.places(out.values, out.values.shape, winograd.TILE, (0, 0))
    # The spare vector keeps a tile's 36 points from falling into the same few sets of the cache.
    before, after = (
        plan.scratch([len(tiles), winograd.POINTS, channels + LANES])[..., :channels].swapaxes(0, 1)
        for channels in (image.shape[-1], len(filters))
    )
    plan.add(
        winograd.evaluate(image, patches, before),
        product.multiply(product.strided(before), product.packed(winograd.filters(filters)), epilogue.output(after)),
        winograd.interpolate(after, tiles, stored(bias), out),
    )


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


@rule(*NORMS)
def batch_norm(plan: Plan, node: Node, op: BatchNorm, data: Output, *statistics: Output) -> bool:
    """One that follows no layer into which it could be folded."""
    rank = len(plan.shape(data))
    if rank < 3 or not (norm := norm_of(plan, node, 1)):
        return False
    image = plan.dense(data, channels_last=True)
    _scale_channels(plan, image, (0,) * (rank - 2), *norm, Tail(plan, node).output(channels_last=True))
    return True


def _scale_channels(
    plan: Plan, image: Array, pads: tuple[int, ...], scale: Array, shift: Array, out: epilogue.Output
) -> None:
    taps = window.taps(image, [window.Axis(pad=pad) for pad in pads], out.values)
    plan.add(window.weighted_sum(image, taps, scale, shift, np.ones(1), out))
