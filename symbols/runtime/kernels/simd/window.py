"""Windows that slide over each channel separately: depthwise convolution, pooling, padding and scaling by channel.

Images have the shape (batch, *space, channels). A tap is one position within a window. Tables list only the taps that
lie inside the image, so the kernel needs no padding and no bounds checks.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symbols.core.dims import INT64, Array
from symbols.runtime.kernels.simd.epilogue import Destination, apply_nonlinearity, finish
from symbols.runtime.kernels.simd.jobs import Floats, Job, Offsets, inline
from symbols.runtime.kernels.simd.memory import offsets, padded_copy, steps
from symbols.runtime.kernels.simd.processor import LANES
from symbols.runtime.kernels.simd.vector import Vector, if_less, load, zeros

_GROUP = 4  # how many pixels are computed together, sharing the loads of weights and tables
_LONGEST_RUN = 32 * _GROUP  # so that threads can share a signal that has only one row


class Axis(NamedTuple):
    """How a window moves along one axis of an image."""

    size: int = 1
    stride: int = 1
    dilation: int = 1
    pad: int = 0
    """The padding before the image. The padding after it follows from the size of the result."""

    @property
    def extent(self) -> int:
        return (self.size - 1) * self.dilation + 1


class Taps(NamedTuple):
    """The pixels that each pixel of the result reads.

    The result is divided into runs: neighbouring pixels of one row that have the same pattern of taps inside the image.
    """

    run_starts: Offsets
    """Run r consists of the pixels ``run_starts[r]:run_starts[r + 1]``."""
    origins: Offsets
    """Where the first window of each run starts in the image."""
    pixel_step: int
    patterns: Offsets
    pattern_starts: Offsets
    """Pattern p consists of the entries ``pattern_starts[p]:pattern_starts[p + 1]`` of the next two tables."""
    sources: Offsets
    weights: Offsets


class Filters(NamedTuple):
    weights: Floats
    """The shape is (*window, channels)."""
    bias: Floats


class _Window(NamedTuple):
    image: Floats
    taps: Taps
    filters: Filters
    scales: Floats
    is_maximum: int
    out: Destination
    channels: int


def filters(weights: Array, bias: Array) -> Filters:
    return Filters(padded_copy(weights), padded_copy(bias))


def taps(image: Array, axes: Sequence[Axis], result: Array) -> Taps:
    """Build the tables for windows that move over ``image``, one for each pixel of ``result``."""
    batch_step, *space_steps, _ = steps(image)
    batch, *space, channels = result.shape

    # Along each axis, windows fall into a few kinds, by which of their taps are inside the image.
    masks, kinds = [], []
    for axis, extent, count in zip(axes, image.shape[1:], space):
        positions = np.arange(count)[:, None] * axis.stride + np.arange(axis.size) * axis.dilation - axis.pad
        mask, kind = np.unique((positions >= 0) & (positions < extent), axis=0, return_inverse=True)
        masks.append(mask)
        kinds.append(kind.ravel())
    sizes = [axis.size for axis in axes]
    inside = [np.ravel_multi_index(np.ix_(*mask), sizes).ravel() for mask in itertools.product(*masks)]
    pattern_starts, tap_numbers = np.cumsum([0, *map(len, inside)], dtype=INT64), np.concatenate(inside, dtype=INT64)

    cuts = np.union1d(np.flatnonzero(np.diff(kinds[-1])) + 1, np.arange(0, space[-1], _LONGEST_RUN))
    patterns = np.ravel_multi_index(np.ix_(*kinds[:-1], kinds[-1][cuts]), [len(mask) for mask in masks])
    strides = [axis.stride * step for axis, step in zip(axes, space_steps)]
    rows = offsets([batch, *space[:-1]], [batch_step, *strides[:-1]])
    rows -= sum(axis.pad * step for axis, step in zip(axes, space_steps))
    return Taps(
        run_starts=np.append(np.arange(len(rows), dtype=INT64)[:, None] * space[-1] + cuts, len(rows) * space[-1]),
        origins=(rows[:, None] + cuts * strides[-1]).ravel(),
        pixel_step=strides[-1],
        patterns=np.tile(patterns.ravel().astype(INT64), batch),
        pattern_starts=pattern_starts,
        sources=offsets(sizes, [axis.dilation * step for axis, step in zip(axes, space_steps)])[tap_numbers],
        weights=tap_numbers * channels,
    )


def weighted_sum(image: Array, at: Taps, weights: Filters, out: Destination, scales: Array | float = 1) -> Job:
    """Sum each window with weights. ``scales`` has a factor for the sums of each run."""
    runs = len(at.origins)
    job = _Window(image, at, weights, padded_copy(np.broadcast_to(scales, runs)), False, out, image.shape[-1])
    return Job(_slide, job, runs)


def maximum(image: Array, at: Taps, out: Destination) -> Job:
    """Take the maximum of each window. An empty window gives the lowest finite number."""
    lowest = padded_copy(np.full(image.shape[-1], np.finfo(np.float32).min))
    return Job(_slide, _Window(image, at, Filters(lowest, lowest), lowest, True, out, len(lowest)), len(at.origins))


def _slide(jobs: Sequence[_Window], start: int, stop: int, thread: int) -> None:
    """Each task is one run."""
    job = jobs[0]
    for run in range(start, stop):
        first, end = job.taps.run_starts[run], job.taps.run_starts[run + 1]
        if end - first >= _GROUP:
            for pixel in range(first, end, _GROUP):
                for channel in range(0, job.channels, 2 * LANES):
                    # The last group of a run overlaps the one before it.
                    _compute_group(job, run, min(pixel, end - _GROUP), channel, zeros(2))
        else:
            for pixel in range(first, end):
                for channel in range(0, job.channels, 4 * LANES):
                    _compute_pixel(job, run, pixel, channel, zeros(4))
        if job.out.activation.nonlinearity:
            apply_nonlinearity(job.out, first * job.channels, (end - first) * job.channels)


@inline
def _locate(at: Taps, run: int, pixel: int) -> tuple[int, int, int]:
    """Return where a pixel's window starts in the image, and the range of its taps."""
    origin, pattern = at.origins[run] + (pixel - at.run_starts[run]) * at.pixel_step, at.patterns[run]
    return origin, at.pattern_starts[pattern], at.pattern_starts[pattern + 1]


@inline
def _larger(a: Vector, b: Vector) -> Vector:
    return if_less(a, b, b, a)


@inline
def _compute_pixel(job: _Window, run: int, pixel: int, channel: int, like: Vector) -> None:
    origin, first_tap, end_tap = _locate(job.taps, run, pixel)
    result = load(job.filters.bias, channel, like)
    for tap in range(first_tap, end_tap):
        x = load(job.image, origin + channel + job.taps.sources[tap], like)
        if job.is_maximum:
            result = _larger(result, x)
        else:
            result += x * load(job.filters.weights, channel + job.taps.weights[tap], like)
    if not job.is_maximum:
        result *= job.scales[run]
    finish(job.out, pixel * job.channels + channel, result, job.channels - channel)


@inline
def _compute_group(job: _Window, run: int, pixel: int, channel: int, like: Vector) -> None:
    origin, first_tap, end_tap = _locate(job.taps, run, pixel)
    image, step = job.image, job.taps.pixel_step
    r0 = r1 = r2 = r3 = load(job.filters.bias, channel, like)
    if job.is_maximum:
        for tap in range(first_tap, end_tap):
            at = origin + channel + job.taps.sources[tap]
            r0, r1 = _larger(r0, load(image, at, like)), _larger(r1, load(image, at + step, like))
            r2, r3 = _larger(r2, load(image, at + 2 * step, like)), _larger(r3, load(image, at + 3 * step, like))
    else:
        for tap in range(first_tap, end_tap):
            at = origin + channel + job.taps.sources[tap]
            weight = load(job.filters.weights, channel + job.taps.weights[tap], like)
            r0 += load(image, at, like) * weight
            r1 += load(image, at + step, like) * weight
            r2 += load(image, at + 2 * step, like) * weight
            r3 += load(image, at + 3 * step, like) * weight
        scale = job.scales[run]
        if scale != 1:
            r0, r1, r2, r3 = r0 * scale, r1 * scale, r2 * scale, r3 * scale
    target, count = pixel * job.channels + channel, job.channels - channel
    finish(job.out, target, r0, count)
    finish(job.out, target + job.channels, r1, count)
    finish(job.out, target + 2 * job.channels, r2, count)
    finish(job.out, target + 3 * job.channels, r3, count)
