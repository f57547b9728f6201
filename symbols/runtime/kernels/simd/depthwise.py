"""A convolution and the 3x3 depthwise convolution after it, as one kernel.

In networks such as MobileNet, the tensor between these two layers is the largest, and storing and loading it takes as
long as the arithmetic. A depthwise layer never mixes channels, so a task computes one panel of that tensor for a band
of rows, and filters it while it is in the cache. The whole tensor is never stored.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from symbols.core.dims import INT64, Array
from symbols.runtime.kernels.jit import THREADS
from symbols.runtime.kernels.simd import product
from symbols.runtime.kernels.simd.epilogue import LINEAR, Activation, Destination, apply_nonlinearity, finish
from symbols.runtime.kernels.simd.jobs import Floats, Job, Offsets, inline
from symbols.runtime.kernels.simd.memory import allocate, ceil_div
from symbols.runtime.kernels.simd.processor import L2_BYTES, LANES
from symbols.runtime.kernels.simd.product import PANEL
from symbols.runtime.kernels.simd.vector import Vector, load, prefetch, shifted, zeros
from symbols.runtime.kernels.simd.window import Filters

# In floats. A band's input and one panel of its product take half of the level 2 cache.
_BAND_SIZE = L2_BYTES // 4 // 2
# Rows where bands overlap are computed twice. More multiplications than this for each value cost more than is saved.
_MAX_REPEATED_DEPTH = 12

_Column: TypeAlias = tuple[Vector, Vector, Vector]


class Bands(NamedTuple):
    """Band b computes the rows ``edges[b]:edges[b + 1]`` of the result from ``tops[b]:bottoms[b]`` of the product."""

    stride: int
    edges: Array
    tops: Array
    bottoms: Array


def choose_bands(shape: Sequence[int], depth: int, stride: int) -> Bands | None:
    """Divide a product of shape (batch, height, width, channels), or return ``None`` if two kernels are faster."""
    batch, height, width, channels = shape
    out_height = ceil_div(height, stride)
    for count in range(ceil_div(height * width * (depth + PANEL), _BAND_SIZE), out_height + 1):
        if product.divides_well(batch * count * ceil_div(channels, PANEL)):
            edges = np.arange(count + 1) * out_height // count
            tops, bottoms = np.maximum(edges[:-1] * stride - 1, 0), np.minimum((edges[1:] - 1) * stride + 2, height)
            repeated = (bottoms - tops).sum() / height - 1
            return Bands(stride, edges, tops, bottoms) if repeated * depth <= _MAX_REPEATED_DEPTH else None
    return None


def scratch_shape(bands: Bands, width: int) -> tuple[int, int, int]:
    """Each thread needs room for one panel of one band."""
    return THREADS, int((bands.bottoms - bands.tops).max()) * width, PANEL


class _Fused(NamedTuple):
    product: product.Product
    filters: Filters
    out: Destination
    rows: Offsets
    """For each task, its image in the batch, and its first and last row of the result."""
    padding: Floats
    height: int
    width: int
    stride: int


def multiply_and_filter(
    left: product.Left,
    right: product.Right,
    scratch: Destination,
    shape: Sequence[int],
    bands: Bands,
    filters: Filters,
    out: Destination,
) -> Job:
    """Filter a product whose rows are the pixels of images of the given shape, with one pixel of padding."""
    batch, height, width, channels = shape
    image, band, panel = np.indices((batch, len(bands.tops), ceil_div(channels, PANEL))).reshape(3, -1)
    tops, bottoms = ((image * height + each[band]) * width for each in (bands.tops, bands.bottoms))
    tasks = np.stack([np.zeros_like(image), tops, bottoms, panel], 1, dtype=INT64)
    rows = np.stack([image, bands.edges[band], bands.edges[band + 1] - 1], 1, dtype=INT64)
    prepared, padding = product.prepare(left, right, scratch, tasks), allocate([width, PANEL])
    job = _Fused(prepared, filters, out, rows, padding, height, width, bands.stride)
    return Job(_multiply_and_filter, job, len(tasks))


def _multiply_and_filter(jobs: Sequence[_Fused], start: int, stop: int, thread: int) -> None:
    job = jobs[0]
    out, channels, activation = job.out, job.product.width, job.out.activation
    out_height, out_width = (job.height - 1) // job.stride + 1, (job.width - 1) // job.stride + 1
    # Most layers only clip whole vectors. A copy of the loop in which that is a constant has no tests for each pixel.
    only_clips = not out.has_residual and activation.slope == 1
    clipping = Destination(out.values, out.residual, 0, Activation(1.0, activation.low, activation.high, LINEAR))
    row_step = out_width * channels
    for task in range(start, stop):
        _, top, _, column = product.task_position(job.product, task)
        origin = thread * job.product.matrix_step - top * PANEL
        product.run_task(job.product, task, origin)
        image, end = job.rows[3 * task], min(column + PANEL, channels)
        pixels = shifted(job.product.out.values, origin + image * job.height * job.width * PANEL)
        for y in range(job.rows[3 * task + 1], job.rows[3 * task + 2] + 1):
            target = (image * out_height + y) * row_step
            for channel in range(column, end, LANES):
                source = shifted(pixels, channel - column)
                if only_clips and end - channel >= LANES:
                    _filter_row(job, source, y * job.stride, channel, clipping, target + channel, LANES, row_step)
                else:
                    _filter_row(job, source, y * job.stride, channel, out, target + channel, end - channel, row_step)
            if activation.nonlinearity:
                for x in range(out_width):
                    apply_nonlinearity(out, target + x * channels + column, end - column)


@inline
def _filter_row(
    job: _Fused, pixels: Array, y: int, channel: int, out: Destination, target: int, count: int, row_step: int
) -> None:
    """Filter one vector of channels along row ``y``. The weights stay in registers, and each pixel is loaded once."""
    channels, step = job.product.width, job.width * PANEL
    above = shifted(pixels, (y - 1) * step) if y > 0 else job.padding
    below = shifted(pixels, (y + 1) * step) if y + 1 < job.height else job.padding
    lines = above, shifted(pixels, y * step), below
    weights, bias = shifted(job.filters.weights, channel), load(job.filters.bias, channel, zeros(1))
    first, middle = _load_weights(weights, 0, channels), _load_weights(weights, 1, channels)
    last = _load_weights(weights, 2, channels)

    # `sums` is for the pixel that is stored next. It has the columns that have been loaded so far.
    if job.stride == 1:
        column = _load_column(lines, 0)
        sums, next_sums = _add_products(bias, column, middle), _add_products(bias, column, first)
        for x in range(1, job.width):
            column = _load_column(lines, x)
            prefetch(out.values, target + row_step)
            finish(out, target, _add_products(sums, column, last), count)
            sums, next_sums = _add_products(next_sums, column, middle), _add_products(bias, column, first)
            target += channels
        finish(out, target, sums, count)
    else:
        sums = bias
        for x in range(1, job.width, 2):
            sums, column = _add_products(sums, _load_column(lines, x - 1), middle), _load_column(lines, x)
            prefetch(out.values, target + row_step)
            finish(out, target, _add_products(sums, column, last), count)
            sums = _add_products(bias, column, first)
            target += channels
        if job.width % 2:
            finish(out, target, _add_products(sums, _load_column(lines, job.width - 1), middle), count)


@inline
def _load_weights(weights: Array, x: int, channels: int) -> _Column:
    at, step, like = x * channels, 3 * channels, zeros(1)
    return load(weights, at, like), load(weights, at + step, like), load(weights, at + 2 * step, like)


@inline
def _load_column(lines: tuple[Array, Array, Array], x: int) -> _Column:
    at, like = x * PANEL, zeros(1)
    return load(lines[0], at, like), load(lines[1], at, like), load(lines[2], at, like)


@inline
def _add_products(sums: Vector, column: _Column, weights: _Column) -> Vector:
    return sums + column[0] * weights[0] + column[1] * weights[1] + column[2] * weights[2]
