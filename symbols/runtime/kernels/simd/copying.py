"""Copies between arrays with any strides. NumPy's copy uses one core, and is slow if the last axis is short."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from symbols.core.dims import Array
from symbols.runtime.kernels.simd.jobs import Floats, Job, Offsets
from symbols.runtime.kernels.simd.memory import offsets, steps
from symbols.runtime.kernels.simd.processor import LANES
from symbols.runtime.kernels.simd.vector import load, store, zeros


class _Side(NamedTuple):
    """Run j of task i starts at ``outer[i] + inner[j]``. Two short tables take less memory than one long one."""

    values: Floats
    outer: Offsets
    inner: Offsets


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
    is_contiguous = steps(target)[-1:] == steps(source)[-1:] == (1,)
    shape, length = (target.shape[:-1], target.shape[-1]) if is_contiguous else (target.shape, 1)
    # Split the axes so that both tables have about the same length.
    cut = next(axis for axis in range(len(shape) + 1) if math.prod(shape[:axis]) ** 2 >= math.prod(shape))
    to, origin = (
        _Side(x, offsets(shape[:cut], steps(x)[:cut]), offsets(shape[cut:], steps(x)[cut : len(shape)]))
        for x in (target, source)
    )
    return Job(_copy, _Copy(to, origin, scale, len(to.inner), length), len(to.outer))


def _copy(jobs: Sequence[_Copy], start: int, stop: int) -> None:
    job = jobs[0]
    target, source = job.target, job.source
    for task in range(start, stop):
        for run in range(job.runs):
            to, origin = target.outer[task] + target.inner[run], source.outer[task] + source.inner[run]
            if job.length == 1:
                target.values[to] = source.values[origin] * job.scale
                continue
            for at in range(0, job.length, LANES):
                store(target.values, to + at, load(source.values, origin + at, zeros(1)) * job.scale, job.length - at)
