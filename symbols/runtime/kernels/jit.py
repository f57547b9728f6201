"""The decorators that compile the reference engine's kernels, and helpers that prepare arrays for them."""

from __future__ import annotations

import functools
import logging
import math
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from symbols.core.dims import FLOAT32, FLOAT64, Array, DType
from symbols.core.forking import delay_fork
from symbols.runtime import threads
from symbols.runtime.kernels.cache import enable_cache

P = ParamSpec("P")
R = TypeVar("R")

THREADS: int = numba.config.NUMBA_NUM_THREADS
"""How many threads run a kernel: ``NUMBA_NUM_THREADS`` if it is set, and else one for each available core."""

# Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning, because masks rely on them.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}

# Waking a worker takes about as long as one pass over this many elements.
_ELEMENTS_PER_CHUNK = 1 << 17
_CHUNKS_PER_THREAD = 4


class _CompileNotice(event.Listener):
    """Tells the user, once, why the first run is slow. numba sends this event only for code that is not cached."""

    was_shown = False

    def on_start(self, started: event.Event) -> None:
        if not self.was_shown:
            self.was_shown = True
            logging.getLogger(__name__).info("compiling kernels for this processor; later runs will reuse them")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
delay_fork.also_wait_for(global_compiler_lock)


def serial(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that runs on the calling thread. Other kernels can call it."""
    compiled = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    enable_cache(compiled, function)
    return compiled


def parallel(function: Callable[Concatenate[int, int, P], None]) -> Callable[Concatenate[int, P], None]:
    """Compile ``function(begin, end, ...)``, which runs some iterations of a loop whose iterations are independent.

    Call the result as ``kernel(iterations, ...)``. If the arrays are large enough, it uses all threads.
    """
    compiled = serial(function)

    @functools.wraps(function)
    def kernel(iterations: int, /, *args: P.args, **kwargs: P.kwargs) -> None:
        elements = sum(each.size for each in args if isinstance(each, np.ndarray))
        chunks = min(iterations, elements // _ELEMENTS_PER_CHUNK, THREADS * _CHUNKS_PER_THREAD)

        def run_chunk(chunk: int) -> None:
            compiled(iterations * chunk // chunks, iterations * (chunk + 1) // chunks, *args, **kwargs)

        if chunks > 1:
            threads.for_each(run_chunk, range(chunks), THREADS)
        else:
            compiled(0, iterations, *args, **kwargs)

    return kernel


def floats(array: Array, dtype: DType | None = None) -> Array:
    """Return an array as contiguous float32 or float64, or as ``dtype``, copying it only if necessary.

    numba has no float16, and it would compile a kernel again for every other layout.
    """
    if dtype is None:
        dtype = FLOAT64 if array.dtype == FLOAT64 else FLOAT32
    return np.require(array, dtype, ["C", "A", "W"])


def as_3d(array: Array, start: int, stop: int) -> Array:
    """Like ``floats``, but merge the axes into three: those before ``start``, ``start:stop``, and the rest."""
    parts = array.shape[:start], array.shape[start:stop], array.shape[stop:]
    return floats(array).reshape([math.prod(part) for part in parts])
