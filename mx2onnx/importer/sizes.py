"""Propagates partly known shapes through ONNX's shape arithmetic, so that known sizes survive a Reshape."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from mx2onnx.importer.tensor import Entry, Tensor
from mx2onnx.ir.folding import FOLDS
from symbols.core.dims import Array, Dim, Size, same

# The operators that only rearrange values, each with how many of its inputs are data. The others must be constants.
_MOVERS = {"Concat": None, "Expand": 1, "Gather": 1, "Reshape": 1, "Slice": 1, "Squeeze": 1, "Unsqueeze": 1}


def _arithmetic(op_type: str, on_sizes: Callable[[Dim, Dim], Entry]) -> Callable[[Entry, Entry], Entry]:
    """A `Size` is never negative, so it is only combined with positive numbers and other sizes."""

    def entry(a: Entry, b: Entry) -> Entry:
        if isinstance(a, int) and isinstance(b, int):
            with np.errstate(all="ignore"):
                return FOLDS[op_type](np.int64(a), np.int64(b)).item()
        if a is None or b is None or any(isinstance(x, int) and x <= 0 for x in (a, b)):
            return None
        return on_sizes(a, b)

    return entry


def _equal(a: Entry, b: Entry) -> bool | None:
    if a is None or b is None:
        return None
    numbers = [x for x in (a, b) if not isinstance(x, Size)]
    if same(a, b):
        return True
    return False if len(numbers) == 2 or min(numbers, default=0) < 0 else None


_ENTRYWISE: dict[str, Callable[..., Entry]] = {
    "Add": _arithmetic("Add", lambda a, b: a + b),
    "Sub": _arithmetic("Sub", lambda a, b: None),
    "Mul": _arithmetic("Mul", lambda a, b: a * b),
    "Div": _arithmetic("Div", lambda a, b: a // b),
    "Equal": _equal,
    "Where": lambda condition, a, b: None if condition is None else a if condition else b,
}


def propagate(op_type: str, inputs: Sequence[object], attributes: Mapping[str, object], result: Tensor) -> Array | None:
    """What is known of the entries of a node's result, given what is known of its inputs'."""
    tensors = [x for x in inputs if isinstance(x, Tensor)]
    if not result.could_be_sizes or not all(x.could_be_sizes for x in tensors):
        return None
    if op_type in _ENTRYWISE:
        return np.vectorize(_ENTRYWISE[op_type], [object])(*(x.entries() for x in tensors))
    if op_type not in _MOVERS:
        return None
    moved = tensors[: _MOVERS[op_type]]
    if any(x.const is None for x in tensors[len(moved) :]):
        return None
    settings = [x.const if isinstance(x, Tensor) else x for x in inputs[len(moved) :]]
    try:
        return np.asarray(FOLDS[op_type](*(x.entries() for x in moved), *settings, **attributes), object)
    except IndexError:  # an index out of range, on a path that may never run
        return None
