"""Copies between arrays with any strides. NumPy's copy uses one core, and is slow if the last axis is short."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symbols.core.dims import Array
from symbols.runtime.kernels.simd.jobs import Floats, Job, Offsets
from symbols.runtime.kernels.simd.memory import ceil_div, offsets, steps
from symbols.runtime.kernels.simd.processor import LANES
from symbols.runtime.kernels.simd.vector import load, store, zeros

_SEGMENT = 2048  # longer runs are cut into segments, so that threads can divide them


class _Side(NamedTuple):
    """Run (i, j) starts at ``outer[i] + inner[j]``. Two short tables take less memory than one long one."""

    values: Floats
    outer: Offsets
    inner: Offsets
    step: int
    """The distance between the elements of a run."""


class _Copy(NamedTuple):
    target: _Side
    source: _Side
    scale: float
    outer_runs: int
    inner_runs: int
    length: int


def copy(target: Array, source: Array, scale: float) -> Job:
    """Compute ``target[...] = source * scale``. Both arrays have the same shape."""
    axes = _merged_axes(target, source)
    if axes[-1][0] < LANES:  # a short run costs more to start than to copy
        axes.append(axes.pop(axes.index(max(axes))))
    (*shape, length), *all_steps = zip(*axes)

    # Split the other axes so that both tables have about the same length.
    cut = next(axis for axis in range(len(shape) + 1) if math.prod(shape[:axis]) ** 2 >= math.prod(shape))
    to, origin = (
        _Side(x, offsets(shape[:cut], strides[:cut]), offsets(shape[cut:], strides[cut:-1]), strides[-1])
        for x, strides in zip((target, source), all_steps)
    )
    job = _Copy(to, origin, scale, len(to.outer), len(to.inner), length)
    return Job(_copy, job, len(to.outer) * ceil_div(length, _SEGMENT))


def _merged_axes(target: Array, source: Array) -> list[tuple[int, int, int]]:
    """Return the size and the two steps of each axis, in the target's memory order. Evenly spaced axes become one."""
    axes: list[tuple[int, int, int]] = []
    for size, to, origin in sorted(zip(target.shape, steps(target), steps(source)), key=lambda axis: -axis[1]):
        if size > 1:
            outer_size = axes.pop()[0] if axes and axes[-1][1:] == (size * to, size * origin) else 1
            axes.append((outer_size * size, to, origin))
    return axes or [(1, 1, 1)]


def _copy(jobs: Sequence[_Copy], start: int, stop: int, thread: int) -> None:
    job = jobs[0]
    target, source, length, scale = job.target, job.source, job.length, np.float32(job.scale)
    use_vectors = target.step == 1 and source.step == 1 and length >= LANES
    for task in range(start, stop):
        outer, begin = task % job.outer_runs, task // job.outer_runs * _SEGMENT
        end = min(begin + _SEGMENT, length)
        for run in range(job.inner_runs):
            to, origin = target.outer[outer] + target.inner[run], source.outer[outer] + source.inner[run]
            if use_vectors:
                for at in range(begin, end, LANES):
                    at = min(at, length - LANES)  # the last vector overlaps the one before, so it needs no mask
                    store(target.values, to + at, load(source.values, origin + at, zeros(1)) * scale, LANES)
            else:
                for at in range(begin, end):
                    target.values[to + at * target.step] = source.values[origin + at * source.step] * scale
