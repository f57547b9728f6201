"""Arithmetic on shapes of which only some sizes are known, so that those stay known behind a Reshape."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mx2onnx.importer.tensor import Tensor
from mx2onnx.ir.folding import FOLDS
from symbols.core.dims import Array, Size, same

# The operators that only move entries about, each with how many of its first inputs it moves. The rest are constants.
_MOVERS = {"Concat": None, "Expand": 1, "Gather": 1, "Reshape": 1, "Slice": 1, "Squeeze": 1, "Unsqueeze": 1}


def _arithmetic(op_type: str, on_sizes: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """A `Size` is never negative, so it may only meet positive numbers and other sizes."""

    def entry(a: Any, b: Any) -> Any:
        if isinstance(a, int) and isinstance(b, int):
            with np.errstate(all="ignore"):
                return FOLDS[op_type](np.int64(a), np.int64(b)).item()
        return on_sizes(a, b) if all(isinstance(x, Size) or (x is not None and x > 0) for x in (a, b)) else None

    return entry


def _equal(a: Any, b: Any) -> bool | None:
    if a is None or b is None:
        return None
    numbers = [x for x in (a, b) if not isinstance(x, Size)]
    return True if same(a, b) else False if len(numbers) == 2 or min(numbers, default=0) < 0 else None


_ENTRYWISE: dict[str, Callable[..., Any]] = {
    "Add": _arithmetic("Add", lambda a, b: a + b),
    "Sub": _arithmetic("Sub", lambda a, b: None),
    "Mul": _arithmetic("Mul", lambda a, b: a * b),
    "Div": _arithmetic("Div", lambda a, b: a // b),
    "Equal": _equal,
    "Where": lambda condition, a, b: None if condition is None else a if condition else b,
}


def propagate(op_type: str, inputs: Sequence[Any], attributes: Mapping[str, Any], result: Tensor) -> Array | None:
    """What is known of the entries of a node's result, given what is known of its inputs'."""
    tensors = [x for x in inputs if isinstance(x, Tensor)]
    if not result.could_be_sizes or not all(x.could_be_sizes for x in tensors):
        return None
    if op_type in _ENTRYWISE:
        return np.vectorize(_ENTRYWISE[op_type], [object])(*(x.entries() for x in inputs))
    if op_type not in _MOVERS:
        return None
    moved = inputs[: _MOVERS[op_type]]
    if any(x.const is None for x in tensors[len(moved) :]):
        return None
    settings = [x.const if isinstance(x, Tensor) else x for x in inputs[len(moved) :]]
    try:
        return np.asarray(FOLDS[op_type](*(x.entries() for x in moved), *settings, **attributes), object)
    except IndexError:  # an index out of range, on a path that may never run
        return None
