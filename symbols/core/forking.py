"""Makes ``fork`` safe while other threads are computing, by making it wait for them.

A child has only the thread that forked. It must not inherit a lock that another thread holds, and a ``fork`` during a
multithreaded OpenBLAS call hangs the parent too.
"""

from __future__ import annotations

# These two take locks before a fork. The last hook to be registered runs first, so with them imported here, `fork`
# waits for the guard before it takes their locks, which a thread inside the guard may need.
import concurrent.futures.thread  # noqa: F401
import functools
import logging  # noqa: F401
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import TypeVar

T = TypeVar("T")


class cached_property(functools.cached_property[T]):
    """Without the lock of Python 3.11, which all instances share and a child could inherit while it is held."""

    def __init__(self, func: Callable[..., T]) -> None:
        super().__init__(func)
        self.lock = nullcontext()


class _ThreadState(threading.local):
    depth = 0
    """How many ``with delay_fork`` blocks this thread is inside."""


class _ForkGuard:
    """Any number of threads can be inside the guard. ``fork`` waits until they have left, and keeps others out."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._thread = _ThreadState()
        self._threads_inside = 0
        self._waiting_forks = 0
        self._locks: list[AbstractContextManager[object]] = []
        self._held = ExitStack()

    def __enter__(self) -> None:
        if not self._thread.depth:
            with self._changed:
                self._changed.wait_for(lambda: not self._waiting_forks)
                self._threads_inside += 1
        self._thread.depth += 1

    def __exit__(self, *exception: object) -> None:
        self._thread.depth -= 1
        if not self._thread.depth:
            with self._changed:
                self._threads_inside -= 1
                if self._waiting_forks:
                    self._changed.notify_all()

    def also_wait_for(self, lock: AbstractContextManager[object]) -> None:
        """Make ``fork`` hold a lock of another library, which can be taken outside the guard."""
        self._locks.append(lock)

    def before_fork(self) -> None:
        self._changed.acquire()
        self._waiting_forks += 1
        self._changed.wait_for(lambda: self._threads_inside == min(self._thread.depth, 1))
        for lock in self._locks:
            self._held.enter_context(lock)

    def after_fork(self, in_child: bool) -> None:
        self._held.close()
        self._waiting_forks = 0 if in_child else self._waiting_forks - 1
        self._changed.notify_all()
        self._changed.release()


delay_fork = _ForkGuard()

if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(
        before=delay_fork.before_fork,
        after_in_parent=lambda: delay_fork.after_fork(in_child=False),
        after_in_child=lambda: delay_fork.after_fork(in_child=True),
    )
