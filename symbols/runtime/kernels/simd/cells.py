"""One time step of an LSTM or a GRU, after the matrix products. The gates are in MXNet's order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from symbols.core.dims import Array
from symbols.runtime.kernels.simd.jobs import Floats, Job, inline
from symbols.runtime.kernels.simd.memory import steps
from symbols.runtime.kernels.simd.nonlinear import sigmoid, tanh
from symbols.runtime.kernels.simd.processor import LANES
from symbols.runtime.kernels.simd.vector import Vector, load, store, zeros


class _Step(NamedTuple):
    from_input: Floats
    from_state: Floats
    memory: Floats
    """What the step updates in place: an LSTM's cell, or a GRU's state."""
    out: Floats
    out_step: int
    width: int


def step(mode: str, from_input: Array, from_state: Array, memory: Array, out: Array) -> Job:
    """Compute the gates and the new state. Every array has one row per sample, and all but ``out`` are contiguous."""
    batch, width = out.shape
    kernel = {"lstm": _lstm, "gru": _gru}[mode]
    return Job(kernel, _Step(from_input, from_state, memory, out, steps(out)[0], width), batch)


@inline
def _gate(job: _Step, at: int) -> Vector:
    return load(job.from_input, at, zeros(1)) + load(job.from_state, at, zeros(1))


def _lstm(jobs: Sequence[_Step], start: int, stop: int, thread: int) -> None:
    job = jobs[0]
    width = job.width
    for row in range(start, stop):
        for unit in range(0, width, LANES):
            at = 4 * row * width + unit
            admitted = sigmoid(_gate(job, at)) * tanh(_gate(job, at + 2 * width))
            cell = admitted + sigmoid(_gate(job, at + width)) * load(job.memory, row * width + unit, zeros(1))
            store(job.memory, row * width + unit, cell, width - unit)
            store(job.out, row * job.out_step + unit, sigmoid(_gate(job, at + 3 * width)) * tanh(cell), width - unit)


def _gru(jobs: Sequence[_Step], start: int, stop: int, thread: int) -> None:
    job, like = jobs[0], zeros(1)
    width = job.width
    for row in range(start, stop):
        for unit in range(0, width, LANES):
            at = 3 * row * width + unit
            reset, update = sigmoid(_gate(job, at)), sigmoid(_gate(job, at + width))
            candidate = tanh(
                load(job.from_input, at + 2 * width, like) + reset * load(job.from_state, at + 2 * width, like)
            )
            state = (1.0 - update) * candidate + update * load(job.memory, row * width + unit, like)
            store(job.memory, row * width + unit, state, width - unit)
            store(job.out, row * job.out_step + unit, state, width - unit)
