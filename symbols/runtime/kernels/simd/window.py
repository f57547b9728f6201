"""Windows that slide over each channel by itself: depthwise convolution, pooling, and scaling by channel."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symbols.core.dims import INT64, Array
from symbols.runtime.kernels.simd.epilogue import Output, apply_curve, finish
from symbols.runtime.kernels.simd.jobs import Floats, Job, Offsets, inline
from symbols.runtime.kernels.simd.memory import offsets, steps, stored
from symbols.runtime.kernels.simd.processor import LANES
from symbols.runtime.kernels.simd.vector import if_less, load, width, zeros


class Axis(NamedTuple):
    """How a window moves along one axis of an image."""

    size: int = 1
    stride: int = 1
    dilation: int = 1
    pad: int = 0
    """Before the image. What follows it is implied by the size of the result."""


class Taps(NamedTuple):
    """For each pixel of the result, the pixels that it reads. Leaving out the padding spares the kernel all tests."""

    origins: Offsets
    patterns: Offsets
    """Pixels that overlap the padding in the same way share a pattern."""
    starts: Offsets
    """Pattern p is `starts[p]:starts[p + 1]` of the two tables below."""
    sources: Offsets
    weights: Offsets


class _Window(NamedTuple):
    source: Floats
    taps: Taps
    weights: Floats
    bias: Floats
    scales: Floats
    is_maximum: int
    out: Output
    channels: int


def taps(source: Array, axes: Sequence[Axis], result: Array) -> Taps:
    """Both arrays have the shape (batch, *space, channels)."""
    batch_step, *space_steps, _ = steps(source)
    batch, *space, channels = result.shape
    reaches, patterns = [], np.zeros(1, INT64)
    for axis, extent, count in zip(axes, source.shape[1:], space):
        places = np.arange(count)[:, None] * axis.stride + np.arange(axis.size) * axis.dilation - axis.pad
        kinds, kind = np.unique((places >= 0) & (places < extent), axis=0, return_inverse=True)
        reaches.append(kinds)
        patterns = (patterns[:, None] * len(kinds) + kind.ravel()).ravel()
    sizes = [axis.size for axis in axes]
    inside = [np.ravel_multi_index(np.ix_(*reach), sizes).ravel() for reach in itertools.product(*reaches)]
    starts, numbers = np.cumsum([0, *map(len, inside)], dtype=INT64), np.concatenate(inside, dtype=INT64)
    moves = [(axis.stride * step, axis.dilation * step, axis.pad * step) for axis, step in zip(axes, space_steps)]
    strides, dilations, pads = zip(*moves)
    origins = offsets([batch, *space], [batch_step, *strides]) - sum(pads)
    return Taps(origins, np.tile(patterns, batch), starts, offsets(sizes, dilations)[numbers], numbers * channels)


def weighted_sum(source: Array, at: Taps, weights: Array, bias: Array, scales: Array, out: Output) -> Job:
    """`weights` is (*window, channels). The sum at each pixel is multiplied by one of `scales`."""
    channels, pixels = source.shape[-1], len(at.origins)
    scales = stored(np.broadcast_to(scales, pixels))
    return Job(_slide, _Window(source, at, stored(weights), stored(bias), scales, False, out, channels), pixels)


def maximum(source: Array, at: Taps, out: Output) -> Job:
    lowest = stored(np.full(source.shape[-1], np.finfo(np.float32).min))
    return Job(_slide, _Window(source, at, lowest, lowest, lowest, True, out, len(lowest)), len(at.origins))


def _slide(jobs: Any, start: int, stop: int) -> None:
    """A task is one pixel."""
    job = jobs[0]
    for pixel in range(start, stop):
        channel = 0
        while job.channels - channel > 2 * LANES:
            channel += _gather(job, pixel, channel, zeros(4))
        if channel < job.channels:
            _gather(job, pixel, channel, zeros(2))
        if job.out.activation.curve:
            apply_curve(job.out, pixel * job.channels, job.channels)


@inline
def _gather(job: _Window, pixel: int, channel: int, like: Any) -> int:
    """Compute one vector of channels, and return its width."""
    at = job.taps
    origin, pattern = at.origins[pixel] + channel, at.patterns[pixel]
    result = load(job.bias, channel, like)
    if job.is_maximum:
        for tap in range(at.starts[pattern], at.starts[pattern + 1]):
            x = load(job.source, origin + at.sources[tap], like)
            result = if_less(result, x, x, result)
    else:
        for tap in range(at.starts[pattern], at.starts[pattern + 1]):
            x = load(job.source, origin + at.sources[tap], like)
            result += x * load(job.weights, channel + at.weights[tap], like)
        result *= job.scales[pixel]
    finish(job.out, pixel * job.channels + channel, result, job.channels - channel)
    return width(like)
