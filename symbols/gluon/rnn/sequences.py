"""A sequence as cells take it: one tensor with an axis for time, or a list of steps."""

from __future__ import annotations

from typing import Any

from symbols import ndarray, symbol
from symbols.core.errors import require
from symbols.dsl.nesting import flatten
from symbols.ndarray import NDArray


def namespace_of(sequence: Any) -> Any:
    return ndarray if isinstance(flatten(sequence)[0], NDArray) else symbol


def is_merged(sequence: Any) -> bool:
    return not isinstance(sequence, list | tuple)


def as_steps(sequence: Any, length: int, axis: int) -> list[Any]:
    if not is_merged(sequence):
        require(len(sequence) == length, f"the sequence has {len(sequence)} steps, and its length is given as {length}")
        return list(sequence)
    steps = sequence.split(num_outputs=length, axis=axis, squeeze_axis=True)
    return [steps] if isinstance(steps, NDArray) else list(steps)


def merged(sequence: Any, axis: int) -> Any:
    return sequence if is_merged(sequence) else namespace_of(sequence).stack(*sequence, axis=axis)


def arranged(sequence: Any, length: int, axis: int, merge: bool | None) -> Any:
    """Merged, as steps, or for `None` as it is."""
    return sequence if merge is None else merged(sequence, axis) if merge else as_steps(sequence, length, axis)


def masked(sequence: Any, axis: int, valid_length: Any) -> Any:
    """Zeros after each sample's length, if lengths are given; the result is then merged."""
    if valid_length is None:
        return sequence
    return namespace_of(sequence).SequenceMask(merged(sequence, axis), valid_length, True, axis=axis)


def reversed_steps(steps: list[Any], valid_length: Any) -> list[Any]:
    """Backwards, each sample within its own length."""
    if valid_length is None:
        return steps[::-1]
    return as_steps(namespace_of(steps).SequenceReverse(merged(steps, 0), valid_length, True), len(steps), 0)
