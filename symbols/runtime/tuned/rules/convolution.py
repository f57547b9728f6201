"""Rules for convolutions. Their images are stored as (batch, *space, channels)."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from symbols.core.dims import Array
from symbols.core.graph import Node, Output
from symbols.ops.convolution import Convolution, Deconvolution, channel_axis
from symbols.runtime.kernels.jit import THREADS
from symbols.runtime.kernels.simd import depthwise, product, window, winograd
from symbols.runtime.kernels.simd.epilogue import Destination, destination
from symbols.runtime.kernels.simd.memory import allocate, ceil_div, offsets, padded_copy, steps
from symbols.runtime.kernels.simd.processor import L2_BYTES, LANES
from symbols.runtime.tuned.dispatch import behaves_as, rule
from symbols.runtime.tuned.fusion import Fusion
from symbols.runtime.tuned.planner import Planner
from symbols.runtime.tuned.rules.channelwise import shift_image
from symbols.runtime.tuned.workspace import in_memory_order

# Winograd's filters are four times as large, so they must be used for enough tiles to repay reading them. Its
# transforms cost the same for any number of channels on the other side, so they need enough channels.
_WINOGRAD_MIN_TILES = 16
_WINOGRAD_MIN_CHANNELS = 32
# In floats. The threads divide a chunk of transformed tiles between their caches, beside the image and the filters.
_WINOGRAD_CHUNK_SIZE = THREADS * L2_BYTES // 4 // 3


@rule(Convolution)
def convolution(
    planner: Planner, node: Node, op: Convolution, data: Output, weight: Output, bias: Output | None
) -> bool:
    if channel_axis(op.layout) != 1:
        return False
    fusion = Fusion(planner, node)
    if _suits_winograd(planner, node, op):
        matrices, shift = fusion.pack_weights(_pack_winograd, "winograd", weight, bias)
        image = planner.contiguous(data, channels_last=True)
        _add_winograd(planner, op, image, matrices, shift, fusion.destination(channels_last=True))
    elif _is_depthwise(planner, node, op):
        filters = fusion.pack_weights(_pack_depthwise, "depthwise", weight, bias)
        image, out = planner.contiguous(data, channels_last=True), fusion.destination(channels_last=True)
        axes = list(map(window.Axis, op.kernel, op.stride, op.dilate, op.pad))
        planner.add(window.weighted_sum(image, window.taps(image, axes, out.values), filters, out))
    else:
        matrices = fusion.pack_weights(lambda w, b: _pack_patches(w, b, op.num_group), "patches", weight, bias)
        image = _padded(planner, op, data)
        if not _try_with_depthwise(planner, fusion, node, op, image, matrices):
            in_place = product.stores_once(depth=math.prod(planner.shape(weight)[1:]))
            _add_patch_product(planner, op, image, matrices, fusion.destination(channels_last=True, in_place=in_place))
    return True


def _is_depthwise(planner: Planner, node: Node, op: Convolution) -> bool:
    return op.num_group == op.num_filter == planner.shape(node.operands[0])[1]


def _suits_winograd(planner: Planner, node: Node, op: Convolution) -> bool:
    batch, _, *space = planner.shape(Output(node))
    return (
        (op.kernel, op.stride, op.dilate, op.num_group) == ((3, 3), (1, 1), (1, 1), 1)
        and winograd.tile_count(batch, *space) >= _WINOGRAD_MIN_TILES
        and planner.shape(node.operands[0])[1] >= _WINOGRAD_MIN_CHANNELS
    )


def _try_with_depthwise(
    planner: Planner, fusion: Fusion, node: Node, op: Convolution, image: Array, right: product.Right
) -> bool:
    """If a 3x3 depthwise convolution follows, and one job for both is faster, add that job."""
    activation, reader = fusion.activation(), fusion.next_node()
    if op.num_group > 1 or reader is None or not behaves_as(following := reader.op, Convolution):
        return False
    if not (
        (following.kernel, following.pad, following.dilate) == ((3, 3), (1, 1), (1, 1))
        and following.stride in ((1, 1), (2, 2))
        and channel_axis(following.layout) == 1
        and _is_depthwise(planner, reader, following)
        and planner.suits_kernels(reader)
    ):
        return False
    batch, channels, height, width = planner.shape(Output(node))
    shape, left = (batch, height, width, channels), _patches(op, image, (batch, height, width))
    if (bands := depthwise.choose_bands(shape, len(left.columns), following.stride[0])) is None:
        return False
    planner.fuse(reader)
    fusion, bias = Fusion(planner, reader), None if following.no_bias else reader.operands[2]
    filters = fusion.pack_weights(_pack_depthwise, "depthwise", reader.operands[1], bias)
    scratch = destination(planner.temporary(depthwise.scratch_shape(bands, width)), activation=activation)
    out = fusion.destination(channels_last=True)
    planner.add(depthwise.multiply_and_filter(left, right, scratch, shape, bands, filters, out))
    return True


def _pack_depthwise(weight: Array, bias: Array) -> window.Filters:
    return window.filters(np.moveaxis(weight[:, 0], 0, -1), bias)


def _pack_winograd(weight: Array, bias: Array) -> tuple[product.Right, Array]:
    return product.packed(winograd.filters(weight)), padded_copy(bias)


def _pack_patches(weight: Array, bias: Array, groups: int) -> product.Right:
    return product.packed(np.moveaxis(weight, 1, -1).reshape(groups, len(weight) // groups, -1).swapaxes(1, 2), bias)


def _padded(planner: Planner, op: Convolution, data: Output) -> Array:
    """Return the image with a border of zeros."""
    batch, channels, *space = planner.shape(data)
    sizes = [size + 2 * pad for size, pad in zip(space, op.pad)]
    if channels >= LANES:
        image = planner.contiguous(data, channels_last=True)
        if not any(op.pad):
            return image
        padded = planner.temporary([batch, *sizes, channels])
        shift_image(planner, image, op.pad, destination(padded))
        return padded
    # A few channels, such as the colours of a picture, are not worth moving to the last axis.
    padded, zero = planner.temporary([batch, channels, *sizes]), allocate([1])
    for axis, pad in enumerate(op.pad, 2):
        if pad:
            before, _, after = np.split(padded, [pad, -pad], axis)
            for border in before, after:
                planner.copy(border, np.broadcast_to(zero, border.shape))
    inside = (slice(pad, pad + size) for size, pad in zip(space, op.pad))
    planner.copy(padded[:, :, *inside], planner.read(data))
    return in_memory_order(padded, channels_last=True)


def _patches(op: Convolution, image: Array, pixels: Sequence[int]) -> product.Left:
    """Describe a matrix for each group, whose rows are the patches of the padded image for the pixels of the result."""
    batch_step, *space_steps, channel_step = steps(image)
    channels = image.shape[-1] // op.num_group
    rows = offsets(pixels, [batch_step, *np.multiply(space_steps, op.stride)])
    columns = offsets([*op.kernel, channels], [*np.multiply(space_steps, op.dilate), channel_step])
    return product.Left(image, channels * channel_step, rows, columns)


def _add_patch_product(planner: Planner, op: Convolution, image: Array, right: product.Right, out: Destination) -> None:
    left = _patches(op, image, out.values.shape[:-1])
    by_group = out.values.reshape(len(left.rows), op.num_group, -1).swapaxes(0, 1)
    planner.add(product.multiply(left, right, out._replace(values=by_group)))


def _add_winograd(
    planner: Planner, op: Convolution, image: Array, right: product.Right, bias: Array, out: Destination
) -> None:
    patches = winograd.pixel_offsets(image, out.values.shape, winograd.PATCH, op.pad)
    tiles = winograd.pixel_offsets(out.values, out.values.shape, winograd.TILE, (0, 0))
    # The transformed tiles are processed in chunks that stay in the cache, unless reading the filters again for each
    # chunk would cost more than that saves.
    inputs, outputs = image.shape[-1], op.num_filter
    fitting = _WINOGRAD_CHUNK_SIZE // (winograd.POINTS * (inputs + outputs))
    chunks = ceil_div(len(tiles), max(fitting, ceil_div(inputs * outputs, inputs + outputs)))
    # The spare vector keeps the 36 points of a tile from mapping to the same few sets of the cache.
    buffers = [
        planner.temporary([ceil_div(len(tiles), chunks), winograd.POINTS, channels + LANES])[..., :channels]
        for channels in (inputs, outputs)
    ]
    for chunk_patches, chunk_tiles in zip(np.array_split(patches, chunks), np.array_split(tiles, chunks)):
        before, after = (buffer[: len(chunk_tiles)].swapaxes(0, 1) for buffer in buffers)
        planner.add(
            winograd.evaluate(image, chunk_patches, before),
            product.multiply(product.strided(before), right, destination(after)),
            winograd.interpolate(after, chunk_tiles, bias, out),
        )


@rule(Deconvolution)
def deconvolution(
    planner: Planner, node: Node, op: Deconvolution, data: Output, weight: Output, bias: Output | None
) -> bool:
    """Run a convolution whose channels are blocks of ``stride`` output pixels, and then spread the blocks out."""
    if channel_axis(op.layout) != 1 or op.num_group > 1 or max(op.dilate) > 1:
        return False
    stride = np.array(op.stride)
    reach = -(-np.array(op.kernel) // stride)  # how many input pixels contribute to one block, along each axis

    def pack(filters: Array, shift: Array) -> product.Right:
        # Tap `j * stride + r` carries input pixel `q - j` to position `r` of block `q`.
        channels = filters.shape[1]
        filters = np.pad(filters, [(0, 0), (0, 0), *((0, extra) for extra in reach * stride - op.kernel)])
        filters = filters.reshape(op.num_filter, channels, *np.ravel([reach, stride], "F"))
        taps, positions = range(2, filters.ndim, 2), range(3, filters.ndim, 2)
        filters = np.flip(filters, tuple(taps)).transpose(*positions, 0, 1, *taps).reshape(-1, channels, *reach)
        return _pack_patches(filters, np.tile(shift, stride.prod()), groups=1)

    fusion = Fusion(planner, node)
    matrices = fusion.pack_weights(pack, "blocks", weight, bias, weight_axis=1)
    image, out = planner.contiguous(data, channels_last=True), fusion.destination(channels_last=True)
    batch, *space, channels = image.shape
    crops = np.array(op.crops(space)[0])
    blocks = -(-(crops + out.values.shape[1:-1]) // stride)

    padded = planner.temporary([batch, *blocks + reach - 1, channels])
    shift_image(planner, image, reach - 1, destination(padded))
    forward = Convolution(kernel=tuple(reach.tolist()), num_filter=op.num_filter * int(stride.prod()))
    gathered = planner.temporary([batch, *blocks, forward.num_filter])
    _add_patch_product(planner, forward, padded, matrices, destination(gathered))

    uncropped = planner.temporary([batch, *blocks * stride, op.num_filter])
    by_block = uncropped.reshape(batch, *np.ravel([blocks, stride], "F"), -1)
    by_block = by_block.transpose(0, *range(1, by_block.ndim - 1, 2), *range(2, by_block.ndim - 1, 2), -1)
    planner.copy(by_block, gathered.reshape(by_block.shape))
    shift_image(planner, uncropped, -crops, out)
    return True
