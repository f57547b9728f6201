"""Rules for convolutions, which keep their images with the channels last."""

from __future__ import annotations

import numpy as np

from symbols.core.dims import Array
from symbols.core.graph import Node, Output
from symbols.ops.convolution import Convolution, Deconvolution, channel_axis
from symbols.runtime.kernels.simd import epilogue, product, window, winograd
from symbols.runtime.kernels.simd.memory import allocate, offsets, steps, stored
from symbols.runtime.kernels.simd.processor import LANES
from symbols.runtime.tuned.buffers import physical
from symbols.runtime.tuned.channelwise import shift_image
from symbols.runtime.tuned.fusion import Tail
from symbols.runtime.tuned.plan import Plan, rule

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
    if channels < LANES:
        # The colours of a picture are too few to be worth moving. This border is written once, so is not shared.
        padded = allocate([batch, channels, *sizes])
        inside = (slice(pad, pad + size) for size, pad in zip(space, op.pad))
        plan.copy(padded[:, :, *inside], plan.read(data))
        return physical(padded, channels_last=True)
    image = plan.dense(data, channels_last=True)
    if not any(op.pad):
        return image
    padded = plan.scratch([batch, *sizes, channels])
    shift_image(plan, image, op.pad, epilogue.output(padded))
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


@rule("Deconvolution")
def deconvolution(plan: Plan, node: Node, op: Deconvolution, data: Output, weight: Output, bias: Output | None) -> bool:
    """As a convolution that gives each block of `stride` pixels as channels, which are then spread out."""
    if channel_axis(op.layout) != 1 or op.num_group > 1 or max(op.dilate) > 1:
        return False
    tail = Tail(plan, node)
    filters, shift = tail.fold_norm(plan.constants[weight].swapaxes(0, 1), bias, 1)
    out, image = tail.output(channels_last=True), plan.dense(data, channels_last=True)
    batch, *space, channels = image.shape
    stride, crops = np.array(op.stride), np.array(op.crops(space)[0])
    reach, blocks = -(-np.array(op.kernel) // stride), -(-(crops + out.values.shape[1:-1]) // stride)

    # Tap `j * stride + r` carries pixel `q - j` to place `r` of block `q`.
    filters = np.pad(filters, [(0, 0), (0, 0), *((0, extra) for extra in reach * stride - op.kernel)])
    filters = filters.reshape(op.num_filter, channels, *np.ravel([reach, stride], "F"))
    places, taps = range(3, filters.ndim, 2), range(2, filters.ndim, 2)
    filters = np.flip(filters, tuple(taps)).transpose(*places, 0, 1, *taps).reshape(-1, channels, *reach)
    padded, gathered = (
        plan.scratch([batch, *blocks + reach - 1, channels]),
        plan.scratch([batch, *blocks, len(filters)]),
    )
    shift_image(plan, image, reach - 1, epilogue.output(padded))
    forward = Convolution(kernel=tuple(reach.tolist()), num_filter=len(filters))
    _by_patches(plan, forward, padded, filters, np.tile(shift, stride.prod()), epilogue.output(gathered))

    whole = plan.scratch([batch, *blocks * stride, op.num_filter])
    by_block = whole.reshape(batch, *np.ravel([blocks, stride], "F"), -1)
    by_block = by_block.transpose(0, *range(1, by_block.ndim - 1, 2), *range(2, by_block.ndim - 1, 2), -1)
    plan.copy(by_block, gathered.reshape(by_block.shape))
    shift_image(plan, whole, -crops, out)
    return True
