"""The compile options of all kernels, and the form in which they take arrays."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event

from symbols.core.dims import FLOAT32, FLOAT64, Array, DType

prange = numba.prange

# Sums may be reordered, which lets them vectorise. Infinities and NaN keep their meaning: masks rely on them.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


class _CompileNotice(event.Listener):
    """numba raises this event only for code that it did not find in its cache."""

    is_given = False

    def on_start(self, started: Any) -> None:
        if not self.is_given:
            self.is_given = True
            logging.getLogger(__name__).info("compiling kernels for this processor; they are kept for the next time")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def cached(compiler: Callable[..., Any], function: Callable[..., Any], **options: Any) -> Any:
    """numba keeps compiled code beside the source, or else in the user's cache, and raises if it can write neither."""
    try:
        return compiler(cache=True, **options)(function)
    except RuntimeError:
        return compiler(**options)(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function whose `prange` loop runs on all cores. Plain loops inside keep the compile time short."""
    return cached(numba.njit, function, parallel=True, **_OPTIONS)


def serial(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that runs on one core, or inside a kernel."""
    return cached(numba.njit, function, **_OPTIONS)


def floats(array: Array, dtype: DType | None = None) -> Array:
    """An array as kernels take it. Each other layout or type would be compiled anew, and numba has no float16."""
    if dtype is None:
        dtype = FLOAT64 if array.dtype == FLOAT64 else FLOAT32
    return np.require(array, dtype, ["C", "A", "W"])


def around(array: Array, start: int, stop: int) -> Array:
    """`floats` with three axes: all before `start`, those from there to `stop`, and the rest."""
    parts = array.shape[:start], array.shape[start:stop], array.shape[stop:]
    return floats(array).reshape([math.prod(part) for part in parts])
