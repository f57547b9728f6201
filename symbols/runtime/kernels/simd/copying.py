"""Copies between arrays with any strides. NumPy's copy uses one core, and is slow if the last axis is short."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symbols.core.dims import Array
from symbols.runtime.kernels.simd.jobs import Floats, Job, Offsets
from symbols.runtime.kernels.simd.memory import offsets, steps
from symbols.runtime.kernels.simd.processor import LANES
from symbols.runtime.kernels.simd.vector import load, store, zeros

_LONG_RUN = 1024  # runs are not merged beyond this length, so that threads can still divide them


class _Side(NamedTuple):
    """Run j of task i starts at ``outer[i] + inner[j]``. Two short tables take less memory than one long one."""

    values: Floats
    outer: Offsets
    inner: Offsets
    step: int
    """The distance between the elements of a run."""


class _Copy(NamedTuple):
    target: _Side
    source: _Side
    scale: float
    runs: int
    length: int


def copy(target: Array, source: Array, scale: float) -> Job:
    """Compute ``target[...] = source * scale``. Both arrays have the same shape."""
    order = sorted(range(target.ndim), key=lambda axis: -target.strides[axis])
    target, source = target.transpose(order).squeeze(), source.transpose(order).squeeze()

    # A run covers the last axes, for as long as its elements are evenly spaced in both arrays.
    shape, length = list(target.shape), 1
    run_steps = [steps(x)[-1] if shape else 1 for x in (target, source)]
    while shape and length < _LONG_RUN:
        if [steps(x)[len(shape) - 1] for x in (target, source)] != [length * step for step in run_steps]:
            break
        length *= shape.pop()

    # Split the other axes so that both tables have about the same length.
    cut = next(axis for axis in range(len(shape) + 1) if math.prod(shape[:axis]) ** 2 >= math.prod(shape))
    to, origin = (
        _Side(x, offsets(shape[:cut], steps(x)[:cut]), offsets(shape[cut:], steps(x)[cut : len(shape)]), step)
        for x, step in zip((target, source), run_steps)
    )
    return Job(_copy, _Copy(to, origin, scale, len(to.inner), length), len(to.outer))


def _copy(jobs: Sequence[_Copy], start: int, stop: int, thread: int) -> None:
    job = jobs[0]
    target, source, length, scale = job.target, job.source, job.length, np.float32(job.scale)
    use_vectors = target.step == 1 and source.step == 1 and length >= LANES
    for task in range(start, stop):
        for run in range(job.runs):
            to, origin = target.outer[task] + target.inner[run], source.outer[task] + source.inner[run]
            if use_vectors:
                for at in range(0, length, LANES):
                    at = min(at, length - LANES)  # the last vector overlaps the one before, so it needs no mask
                    store(target.values, to + at, load(source.values, origin + at, zeros(1)) * scale, LANES)
            else:
                for at in range(length):
                    target.values[to + at * target.step] = source.values[origin + at * source.step] * scale
