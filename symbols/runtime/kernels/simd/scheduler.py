"""Runs a list of compiled jobs on all threads without returning to Python in between.

Each job is cut into pieces, which threads claim with atomic counters. A thread waits only until the pieces of a job are
done, and never for another thread to arrive. So if a worker is busy or has lost its core, the others take over its
share. With a barrier after each job instead, one busy process nearby makes a network more than ten times slower.
"""

from __future__ import annotations

import ctypes
import sys

import numpy as np
from llvmlite import ir
from numba import types

from symbols.core.dims import INT64, Array
from symbols.runtime import threads
from symbols.runtime.kernels import jit
from symbols.runtime.kernels.simd.codegen import INT64_IR, Emission, call, primitive
from symbols.runtime.kernels.simd.memory import CACHE_LINE
from symbols.runtime.kernels.simd.processor import HOST

_PIECES_PER_THREAD = 8
# A waiting thread checks this many times (some tens of microseconds) before it starts to yield its core.
_SPINS = 1000
# After the last job, a worker checks this many times (a few milliseconds) for more work before it sleeps. The next
# list often follows at once, and waking a core of a busy virtual machine can take longer than a small network does.
_CHECKS_BEFORE_SLEEP = 4000

if sys.platform == "win32":
    _yield_core = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_core = ctypes.CDLL(None).sched_yield
_YIELD_ADDRESS = ctypes.cast(_yield_core, ctypes.c_void_p).value or 0
_SIGNAL_ADDRESS = ctypes.addressof(threads.work_signal)


def run(table: Array, arguments: Array, thread_count: int) -> None:
    """Run jobs in order.

    Each row of ``table`` has a kernel's address, the index at which its arguments start, and its number of tasks.
    """
    # One cache line for each thread's share counts its claimed pieces, and the last line counts all finished pieces.
    # The counts continue from job to job, so a worker that arrives late finds nothing left to claim.
    counters = np.zeros((thread_count + 1, CACHE_LINE // INT64.itemsize), INT64)
    calls = threads.work_signal.value + 1
    threads.share(
        lambda thread: _work(table, arguments, counters, thread, _SIGNAL_ADDRESS, calls, _YIELD_ADDRESS), thread_count
    )


@jit.serial
def _work(
    table: Array, arguments: Array, counters: Array, thread: int, signal: int, calls: int, yield_address: int
) -> None:
    """``calls`` is the value of ``threads.work_signal`` once this list has been announced."""
    if thread == 0 and len(counters) > 2:
        _atomic_add(signal, 1)  # only here has the caller released the GIL, which the workers need in order to start
    _run_jobs(table, arguments, counters, thread, yield_address)
    for _ in range(_CHECKS_BEFORE_SLEEP if thread else 0):
        if _atomic_load(signal) > calls:
            break
        _call_without_arguments(yield_address)


@jit.serial
def _run_jobs(table: Array, all_arguments: Array, counters: Array, thread: int, yield_address: int) -> None:
    shares = len(counters) - 1
    pieces, done = shares * _PIECES_PER_THREAD, counters[shares].ctypes.data
    for job in range(len(table)):
        kernel, arguments, tasks = table[job, 0], all_arguments[table[job, 1] :].ctypes.data, table[job, 2]
        finished = 0
        # A thread starts with its own share, whose data the previous job left in its cache.
        for turn in range(shares):
            share = (thread + turn) % shares
            claimed = counters[share].ctypes.data
            count = _atomic_load(claimed)
            while count < (job + 1) * _PIECES_PER_THREAD:
                if _increment_if_equal(claimed, count):
                    piece = share * _PIECES_PER_THREAD + count % _PIECES_PER_THREAD
                    _call_kernel(kernel, arguments, tasks * piece // pieces, tasks * (piece + 1) // pieces, thread)
                    finished += 1
                count = _atomic_load(claimed)
        _atomic_add(done, finished)
        spins = 0
        while _atomic_load(done) < (job + 1) * pieces:
            spins += 1
            if spins < _SPINS:
                _pause()
            else:
                _call_without_arguments(yield_address)


def _counter(code: Emission, address: ir.Value) -> ir.Value:
    return code.builder.inttoptr(address, INT64_IR.as_pointer())


@primitive(lambda *_: types.void(*[types.int64] * 5))
def _call_kernel(
    code: Emission, kernel: ir.Value, arguments: ir.Value, begin: ir.Value, end: ir.Value, thread: ir.Value
) -> None:
    pointer = INT64_IR.as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [pointer, INT64_IR, INT64_IR, INT64_IR])
    callee = code.builder.inttoptr(kernel, signature.as_pointer())
    code.builder.call(callee, [code.builder.inttoptr(arguments, pointer), begin, end, thread])


@primitive(lambda *_: types.void(types.int64))
def _call_without_arguments(code: Emission, address: ir.Value) -> None:
    code.builder.call(code.builder.inttoptr(address, ir.FunctionType(ir.VoidType(), []).as_pointer()), [])


@primitive(lambda: types.void())
def _pause(code: Emission) -> None:
    """Leave the core's resources to its other hardware thread for a moment."""
    if HOST.is_x86:
        call(code.builder, "llvm.x86.sse2.pause", ir.VoidType())


@primitive(lambda address: types.int64(address))
def _atomic_load(code: Emission, address: ir.Value) -> ir.Value:
    return code.builder.load_atomic(_counter(code, address), "acquire", 8)


@primitive(lambda address, _: types.void(address, types.int64))
def _atomic_add(code: Emission, address: ir.Value, amount: ir.Value) -> None:
    code.builder.atomic_rmw("add", _counter(code, address), amount, "release")


@primitive(lambda address, _: types.boolean(address, types.int64))
def _increment_if_equal(code: Emission, address: ir.Value, expected: ir.Value) -> ir.Value:
    """Add one to a counter and return true, unless another thread has changed it from ``expected``."""
    incremented = code.builder.add(expected, INT64_IR(1))
    outcome = code.builder.cmpxchg(_counter(code, address), expected, incremented, "acq_rel", "acquire")
    return code.builder.extract_value(outcome, 1)
