"""Jobs: calls of kernels that are prepared once, and then run on all cores without coming back to Python.

A kernel is a function `(jobs, start, stop)` that does the tasks `start:stop` of the job `jobs[0]`, a named tuple. It is
compiled as serial code. Only `team` is parallel, since numba takes seconds to compile each parallel loop.
"""

from __future__ import annotations

import functools
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeAlias, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core.ccallback import CFunc

from symbols.core.dims import INT64, Array
from symbols.runtime.kernels.cache import enable_cache
from symbols.runtime.kernels.simd import scheduler
from symbols.runtime.kernels.simd.memory import address

Floats: TypeAlias = Annotated[Array, types.float32]
Offsets: TypeAlias = Annotated[Array, types.int64]
Kernel: TypeAlias = Callable[[Any, int, int], None]

_OPTIONS = {"error_model": "numpy", "_nrt": False}


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a part of a kernel into its caller, where constant arguments prune it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


class Job(NamedTuple):
    kernel: Kernel
    arguments: tuple[Any, ...]
    """A named tuple of `Floats`, `Offsets`, ints, floats and other such tuples."""
    tasks: int
    """How many parts it has that can run side by side. Each thread starts on a stretch of its own."""


class Batch:
    """Jobs that run one after another when it is called."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs  # they keep alive the arrays that the table points to
        self._records = [np.frombuffer(b"".join(_words(job.arguments)), INT64) for job in jobs]
        rows = [
            (_compiled(job.kernel, type(job.arguments)).address, address(record), job.tasks)
            for job, record in zip(jobs, self._records)
        ]
        self._table = np.array(rows, INT64)

    def __call__(self) -> None:
        scheduler.run(self._table)


def _words(arguments: tuple[Any, ...]) -> Iterator[bytes]:
    """A named tuple as compiled code lays it out. All its fields take eight bytes, so there is no padding."""
    for value, hint in zip(arguments, _hints(type(arguments))):
        if isinstance(value, tuple):
            yield from _words(value)
        elif hint is float:
            yield struct.pack("d", value)
        else:
            yield struct.pack("q", value if hint is int else address(value))


@functools.cache
def _hints(record: type) -> list[Any]:
    return list(get_type_hints(record, include_extras=True).values())


def _numba_type(hint: Any) -> Any:
    if hint in (int, float):
        return types.int64 if hint is int else types.float64
    if hint in (Floats, Offsets):
        return types.CPointer(hint.__metadata__[0])
    return types.NamedTuple([_numba_type(field) for field in _hints(hint)], hint)


@functools.cache
def _compiled(kernel: Kernel, record: type) -> Any:
    arguments = types.CPointer(_numba_type(record)), types.int64, types.int64
    compiled = CFunc(kernel, (arguments, types.void), {}, dict(_OPTIONS))
    enable_cache(compiled, kernel, dependencies=_checksum_of_sources())
    compiled.compile()
    return compiled


@functools.cache
def _checksum_of_sources() -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
