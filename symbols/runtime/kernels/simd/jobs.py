"""Jobs: kernel calls that are prepared once, and later run on all threads without returning to Python.

A kernel is a serial function ``kernel(jobs, start, stop, thread)``. ``jobs`` points to a named tuple with its
arguments, and it performs the tasks ``start:stop``. ``thread`` is below ``THREADS``, and can select scratch memory.
"""

from __future__ import annotations

import functools
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple, ParamSpec, TypeAlias, TypeVar, get_args, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core.ccallback import CFunc

from symbols.core.dims import INT64, Array
from symbols.runtime.kernels.cache import enable_cache
from symbols.runtime.kernels.jit import THREADS
from symbols.runtime.kernels.simd import scheduler
from symbols.runtime.kernels.simd.memory import address

P = ParamSpec("P")
R = TypeVar("R")

Floats: TypeAlias = Annotated[Array, types.float32]
Int32s: TypeAlias = Annotated[Array, types.int32]
Offsets: TypeAlias = Annotated[Array, types.int64]
"""In a job's arguments, these are arrays. The kernel receives them as pointers."""

Arguments: TypeAlias = "tuple[Array | float | Arguments, ...]"
Kernel: TypeAlias = Callable[..., None]

_OPTIONS = {"error_model": "numpy", "_nrt": False}

# Jobs on less data than this are over before a worker has woken up.
_MIN_PARALLEL_BYTES = 1 << 18


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """Compile part of a kernel into its caller, so that constant arguments are folded."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


class Job(NamedTuple):
    kernel: Kernel
    arguments: Arguments
    """A named tuple whose fields are annotated as a pointer such as ``Floats``, int, float, or another such tuple."""
    tasks: int
    """The number of parts that can run at the same time. Each thread starts on its own range of them."""


class JobList:
    """Jobs that run one after another. The list never changes, so several threads can run it at once.

    Args:
        jobs: The jobs, in order.
        workspace_offset: For an array that stands for part of the workspace, its offset there in bytes. For any other
            array, such as a weight, ``None``.
    """

    def __init__(self, jobs: Sequence[Job], workspace_offset: Callable[[Array], int | None]) -> None:
        self._constants: list[Array] = []  # keeps alive the arrays whose addresses are stored
        rows, words, relative = [], list[int](), []
        total_bytes = 0
        for job in jobs:
            rows.append((_compile(job.kernel, type(job.arguments)).address, len(words), job.tasks))
            for value in _flatten(job.arguments):
                if isinstance(value, int):
                    words.append(value)
                    continue
                total_bytes += value.nbytes
                if (offset := workspace_offset(value)) is None:
                    self._constants.append(value)
                    words.append(address(value))
                else:
                    relative.append(len(words))
                    words.append(offset)
        self._table, self._words, self._relative = (np.array(each, INT64) for each in (rows, words, relative))
        self._threads = THREADS if total_bytes >= _MIN_PARALLEL_BYTES else 1

    def __call__(self, workspace: Array) -> None:
        arguments = self._words.copy()
        arguments[self._relative] += address(workspace)
        scheduler.run(self._table, arguments, self._threads)


def _flatten(arguments: Arguments) -> Iterator[Array | int]:
    """Yield the fields of a named tuple, a float as its bits. Each takes eight bytes, so there is no padding."""
    for value, hint in zip(arguments, _field_types(type(arguments))):
        if isinstance(value, tuple):
            yield from _flatten(value)
        elif isinstance(value, np.ndarray):
            yield value
        elif hint == types.float64:
            yield int.from_bytes(struct.pack("<d", value), "little", signed=True)
        else:
            yield int(value)


@functools.cache
def _field_types(record: type) -> list[types.Type]:
    simple: dict[object, types.Type] = {int: types.int64, float: types.float64}
    simple |= {pointer: types.CPointer(get_args(pointer)[1]) for pointer in (Floats, Int32s, Offsets)}
    hints = get_type_hints(record, include_extras=True).values()
    return [simple[hint] if hint in simple else _record_type(hint) for hint in hints]


def _record_type(record: type) -> types.Type:
    return types.NamedTuple(_field_types(record), record)


@functools.cache
def _compile(kernel: Kernel, record: type) -> CFunc[Kernel]:
    arguments = types.CPointer(_record_type(record)), types.int64, types.int64, types.int64
    compiled = CFunc(kernel, (arguments, types.void), {}, dict(_OPTIONS))
    enable_cache(compiled, kernel, dependencies=_checksum_of_sources())
    compiled.compile()
    return compiled


@functools.cache
def _checksum_of_sources() -> int:
    """A kernel contains code from several files of this package, and must be compiled again when any one changes."""
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
