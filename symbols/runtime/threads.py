"""The pool of worker threads that all kernels share, and helpers for objects that threads share.

Kernels are serial functions that release the GIL, and this pool runs them side by side. numba's own parallel loops are
not used: with GNU OpenMP they kill a forked child, and without OpenMP they abort when two threads call them at once.

The calling thread always takes part in the work and never waits for a worker to start. A call therefore completes even
if every worker is busy with another caller. A worker that has been idle for a few milliseconds sleeps.
"""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from symbols.core.forking import delay_fork

T = TypeVar("T")


class _SetupLock:
    """A reentrant lock that is never held during ``fork``."""

    _lock = threading.RLock()

    def __enter__(self) -> None:
        with ExitStack() as undo_if_interrupted:
            undo_if_interrupted.enter_context(delay_fork)
            self._lock.acquire()
            undo_if_interrupted.pop_all()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()
        delay_fork.__exit__()


setup_lock = _SetupLock()
"""Held for the work of a first call, such as tracing a block, planning a graph or importing numba.

Threads that arrive together then do that work once, and a forked child never inherits it half done.
"""


class PerThread(Generic[T]):
    """A value that each thread sets for itself. A thread that has not set it gets the value that was set last."""

    def __init__(self, value: T) -> None:
        self._latest, self._local = value, threading.local()

    def __reduce__(self) -> tuple[type[PerThread[T]], tuple[T]]:
        return PerThread, (self.get(),)  # a `threading.local` cannot be copied or pickled

    def get(self) -> T:
        return getattr(self._local, "value", self._latest)

    def set(self, value: T) -> None:
        self._latest = self._local.value = value


class _Pool:
    """Daemon threads, started on first use. ``ThreadPoolExecutor`` rejects work once the main thread has ended."""

    def __init__(self) -> None:
        self._calls = SimpleQueue[tuple[Callable[[int], None], int]]()
        self._workers = 0

    def offer(self, work: Callable[[int], None], workers: int) -> None:
        if self._workers < workers:
            with setup_lock:
                while self._workers < workers:
                    threading.Thread(target=self._serve, name="symbols-worker", daemon=True).start()
                    self._workers += 1
        for number in range(1, workers + 1):
            self._calls.put((work, number))

    def _serve(self) -> None:
        while True:
            work, number = self._calls.get()
            work(number)
            del work  # a sleeping worker must not keep the caller's arrays alive


_pool = _Pool()

work_signal = ctypes.c_int64()
"""A counter that rises after work has been offered. A worker in compiled code can watch it instead of sleeping."""


def share(work: Callable[[int], None], threads: int) -> None:
    """Call ``work(0)`` on this thread, and offer ``work(1)`` to ``work(threads - 1)`` to the pool.

    A worker may start late, even after this function has returned. So ``work(0)`` must take over every part of the job
    that no worker has claimed, and ``work`` must not raise.
    """
    _pool.offer(work, threads - 1)
    work(0)


def for_each(function: Callable[[T], None], items: Sequence[T], threads: int) -> None:
    """Call a function on every item, using up to ``threads`` threads, and wait for all the calls."""
    pending, outcomes = SimpleQueue[T](), SimpleQueue[BaseException | None]()
    for item in items:
        pending.put(item)

    def work(thread: int) -> None:
        if thread == 0:
            work_signal.value += 1
        while True:
            try:
                item = pending.get_nowait()
            except Empty:
                return
            try:
                function(item)
            except BaseException as error:  # raised again below, on the calling thread
                outcomes.put(error)
            else:
                outcomes.put(None)

    share(work, min(threads, len(items)))
    for outcome in [outcomes.get() for _ in items]:
        if outcome is not None:
            raise outcome


def _forget_workers() -> None:
    global _pool
    _pool = _Pool()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_forget_workers)  # a child has none of its parent's workers
