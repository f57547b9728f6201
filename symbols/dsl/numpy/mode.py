"""The switch that `npx.set_np()` sets. While it is on, Gluon and the data loaders hand out arrays of `mx.np`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TypeVar

from symbols.dsl.tensor import Tensor

T = TypeVar("T", bound=Tensor)

_is_on = ContextVar("numpy_mode", default=False)


def is_np_array() -> bool:
    """Return whether NumPy mode is on."""
    return _is_on.get()


def set_np(shape: bool = True, array: bool = True) -> None:
    """Turn NumPy mode on for this thread. `shape` is ignored: arrays of `mx.np` always have NumPy's shape rules."""
    _is_on.set(array)


def reset_np() -> None:
    """Turn NumPy mode off for this thread."""
    _is_on.set(False)


@contextlib.contextmanager
def np_array(active: bool = True) -> Iterator[None]:
    """Turn NumPy mode on or off until the context ends."""
    token = _is_on.set(active)
    try:
        yield
    finally:
        _is_on.reset(token)


def in_current_mode(tensor: T) -> T:
    """Return an array or a symbol as one of `mx.np` if NumPy mode is on, and otherwise unchanged."""
    return tensor.as_np_ndarray() if is_np_array() else tensor
