"""Runs a list of compiled jobs on all cores, within one parallel loop.

Threads wait for a job's work to be done, and never for one another. So a thread that has lost its core to another
process, or to one of BLAS's threads, holds nothing up: the rest take over its share. With a barrier after each job,
one busy neighbour makes a network more than ten times slower.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from symbols.core.dims import INT64, Array
from symbols.runtime.kernels import jit
from symbols.runtime.kernels.simd.memory import CACHE_LINE
from symbols.runtime.kernels.simd.vector import IS_X86

_PIECES = 8  # of each thread's share of a job
_WORD = ir.IntType(64)


def threads() -> int:
    return int(numba.get_num_threads())


def run(table: Array) -> None:
    """Each row is the address of a kernel, the address of its arguments, and the number of its tasks."""
    # The pieces of each share that have been claimed, and last all that are done, counting on from job to job.
    _run(table, np.zeros((threads() + 1, CACHE_LINE // INT64.itemsize), INT64))


@jit.kernel
def _run(table: Array, counters: Array) -> None:
    for thread in jit.prange(len(counters) - 1):
        _work(table, counters, np.int64(thread))


@jit.serial
def _work(table: Array, counters: Array, thread: int) -> None:
    shares = len(counters) - 1
    pieces, done = shares * _PIECES, counters[shares].ctypes.data
    for job in range(len(table)):
        kernel, arguments, tasks = table[job, 0], table[job, 1], table[job, 2]
        finished = 0
        # A thread starts on its own share, whose data the last job left in its cache.
        for turn in range(shares):
            share = (thread + turn) % shares
            claimed = counters[share].ctypes.data
            count = _read(claimed, False)
            while count < (job + 1) * _PIECES:
                if _advance(claimed, count):
                    piece = share * _PIECES + count % _PIECES
                    _call(kernel, arguments, tasks * piece // pieces, tasks * (piece + 1) // pieces)
                    finished += 1
                count = _read(claimed, False)
        _add(done, finished)
        while _read(done, True) < (job + 1) * pieces:
            pass


@intrinsic
def _call(typing: Any, kernel: Any, arguments: Any, start: Any, stop: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _WORD.as_pointer()
        callee = builder.inttoptr(values[0], ir.FunctionType(ir.VoidType(), [pointer, _WORD, _WORD]).as_pointer())
        builder.call(callee, [builder.inttoptr(values[1], pointer), *values[2:]])

    return types.void(*[types.int64] * 4), lower


@intrinsic
def _read(typing: Any, counter: Any, is_waiting: Any) -> Any:
    """A thread that waits first pauses, which leaves the core's resources to its other hardware thread."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if IS_X86:
            nothing = ir.FunctionType(ir.VoidType(), [])
            with builder.if_then(values[1]):
                builder.call(cgutils.get_or_insert_function(builder.module, nothing, "llvm.x86.sse2.pause"), [])
        return builder.load_atomic(builder.inttoptr(values[0], _WORD.as_pointer()), "acquire", 8)

    return types.int64(counter, types.boolean), lower


@intrinsic
def _add(typing: Any, counter: Any, amount: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.atomic_rmw("add", builder.inttoptr(values[0], _WORD.as_pointer()), values[1], "release")

    return types.void(counter, types.int64), lower


@intrinsic
def _advance(typing: Any, counter: Any, seen: Any) -> Any:
    """Add one, unless another thread has changed the counter since it was `seen`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = builder.inttoptr(values[0], _WORD.as_pointer())
        return builder.extract_value(
            builder.cmpxchg(place, values[1], builder.add(values[1], _WORD(1)), "acq_rel", "acquire"), 1
        )

    return types.boolean(counter, types.int64), lower
