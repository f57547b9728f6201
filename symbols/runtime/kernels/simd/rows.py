"""Kernels that process a contiguous array in order: element-wise operations, softmax and layer normalisation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from symbols.core.dims import Array
from symbols.runtime.kernels.simd.epilogue import Destination, apply_nonlinearity, finish
from symbols.runtime.kernels.simd.jobs import Floats, Int32s, Job, Offsets
from symbols.runtime.kernels.simd.memory import ceil_div, offsets, steps
from symbols.runtime.kernels.simd.nonlinear import exp_nonpositive
from symbols.runtime.kernels.simd.processor import LANES
from symbols.runtime.kernels.simd.vector import if_less, keep_first, load, max_lanes, store, sum_lanes, zeros

_CHUNK = 2048


class _Pointwise(NamedTuple):
    source: Floats
    out: Destination
    size: int


def pointwise(source: Array, out: Destination) -> Job:
    """Apply only the epilogue. The source and the destination have the same layout."""
    return Job(_pointwise, _Pointwise(source, out, source.size), ceil_div(source.size, _CHUNK))


def _pointwise(jobs: Sequence[_Pointwise], start: int, stop: int, thread: int) -> None:
    job = jobs[0]
    for begin in range(start * _CHUNK, stop * _CHUNK, _CHUNK):
        end = min(begin + _CHUNK, job.size)
        for at in range(begin, end, LANES):
            finish(job.out, at, load(job.source, at, zeros(1)), end - at)
        if job.out.activation.nonlinearity:
            apply_nonlinearity(job.out, begin, end - begin)


class _ChannelScaling(NamedTuple):
    source: Floats
    factors: Floats
    only_negative: int
    out: Destination
    pixels_per_row_of_factors: int
    channels: int


def scale_channels(source: Array, factors: Array, only_negative: bool, out: Destination) -> Job:
    """Multiply images with the channels last by ``factors``, which has one row for each image or one for all."""
    channels = source.shape[-1]
    job = _ChannelScaling(source, factors, only_negative, out, source.size // factors.size, channels)
    return Job(_scale_channels, job, source.size // channels)


def _scale_channels(jobs: Sequence[_ChannelScaling], start: int, stop: int, thread: int) -> None:
    job = jobs[0]
    for pixel in range(start, stop):
        base, first_factor = pixel * job.channels, pixel // job.pixels_per_row_of_factors * job.channels
        for at in range(0, job.channels, LANES):
            x = load(job.source, base + at, zeros(1))
            scaled = x * load(job.factors, first_factor + at, x)
            finish(job.out, base + at, if_less(x, 0.0, scaled, x) if job.only_negative else scaled, job.channels - at)
        if job.out.activation.nonlinearity:
            apply_nonlinearity(job.out, base, job.channels)


class _Softmax(NamedTuple):
    source: Floats
    lengths: Int32s
    length_offsets: Offsets
    scale: float
    out: Floats
    width: int


def softmax(source: Array, lengths: Array, scale: float, out: Array) -> Job:
    """Compute the softmax of each row times ``scale``, which is positive. Positions past a row's length get 0."""
    job = _Softmax(source, lengths, offsets(lengths.shape, steps(lengths)), scale, out, source.shape[-1])
    return Job(_softmax, job, lengths.size)


def _softmax(jobs: Sequence[_Softmax], start: int, stop: int, thread: int) -> None:
    job, zero = jobs[0], zeros(1)
    for row in range(start, stop):
        base, length = row * job.width, max(min(job.lengths[job.length_offsets[row]], job.width), 0)
        peaks, sums = zero - math.inf, zero
        for at in range(0, length, LANES):
            x = keep_first(load(job.source, base + at, zero), length - at, -math.inf)
            peaks = if_less(peaks, x, x, peaks)
        peak = max_lanes(peaks)
        for at in range(0, length, LANES):
            shifted = keep_first(load(job.source, base + at, zero) - peak, length - at, 0.0)
            weights = keep_first(exp_nonpositive(shifted * job.scale), length - at, 0.0)
            store(job.out, base + at, weights, length - at)
            sums += weights
        inverse_sum = 1 / sum_lanes(sums)
        for at in range(0, job.width, LANES):
            probabilities = keep_first(load(job.out, base + at, zero) * inverse_sum, length - at, 0.0)
            store(job.out, base + at, probabilities, job.width - at)


class _LayerNorm(NamedTuple):
    source: Floats
    gamma: Floats
    beta: Floats
    eps: float
    out: Floats
    width: int


def layer_norm(source: Array, gamma: Array, beta: Array, eps: float, out: Array) -> Job:
    """Normalise each row of ``source``."""
    job = _LayerNorm(source, gamma, beta, eps, out, len(gamma))
    return Job(_layer_norm, job, source.size // len(gamma))


def _layer_norm(jobs: Sequence[_LayerNorm], start: int, stop: int, thread: int) -> None:
    job, zero = jobs[0], zeros(1)
    for base in range(start * job.width, stop * job.width, job.width):
        # Subtracting the row's first value keeps a large mean from costing precision.
        origin, sums, squares = job.source[base], zero, zero
        for at in range(0, job.width, LANES):
            sums += keep_first(load(job.source, base + at, zero) - origin, job.width - at, 0.0)
        mean = sum_lanes(sums) / job.width
        for at in range(0, job.width, LANES):
            deviations = keep_first(load(job.source, base + at, zero) - origin - mean, job.width - at, 0.0)
            squares += deviations * deviations
        scale = 1 / math.sqrt(sum_lanes(squares) / job.width + job.eps)
        for at in range(0, job.width, LANES):
            x = (load(job.source, base + at, zero) - origin - mean) * scale
            store(job.out, base + at, x * load(job.gamma, at, zero) + load(job.beta, at, zero), job.width - at)
