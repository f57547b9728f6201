"""Operators on a batch of padded sequences."""

from __future__ import annotations

from typing import Literal

import numpy as np

from symbols.core.dims import INT64, Array, Dim, Shape, Type
from symbols.core.errors import require
from symbols.core.registry import Operator, operator


def checked_lengths(lengths: Array, steps: int) -> Array:
    """Check that sequence lengths are in range, and convert them to integers."""
    require(np.all((lengths >= 0) & (lengths < steps + 1)), f"a sequence length is not between 0 and {steps}")
    return lengths.astype(INT64)


class _Sequences(Operator):
    """Time runs along `axis`, and the batch along the other of the first two axes."""

    any_dtype = ("sequence_length",)

    use_sequence_length: bool = False

    @property
    def time_axis(self) -> int:
        return int(self.attributes()["axis"])

    def takes(self, name: str) -> bool:
        return self.use_sequence_length

    def data_layout(self) -> str:
        return "NT" if self.time_axis else "TN"

    def index_limits(self, data: Type, sequence_length: Type | None = None) -> dict[str, Dim]:
        return {"sequence_length": data.shape[self.time_axis] + 1} if self.use_sequence_length else {}

    def infer(self, data: Type, sequence_length: Type | None) -> Shape:
        require(data.ndim >= 2, "data must have an axis for time and one for the batch")
        if sequence_length:
            sequence_length.expect(data.shape[1 - self.time_axis])
        return data.shape


@operator("SequenceMask", "_npx_sequence_mask")
class SequenceMask(_Sequences):
    """Puts `value` in every step past the end of its sequence."""

    value: float = 0
    axis: Literal[0, 1] = 0

    def run(self, data: Array, sequence_length: Array | None = None) -> Array:
        if sequence_length is None:
            return data
        inside = np.arange(data.shape[self.axis])[:, None] < sequence_length.astype(INT64)
        mask = np.expand_dims(inside.swapaxes(0, self.axis), tuple(range(2, data.ndim)))
        return np.where(mask, data, np.array(self.value).astype(data.dtype))


@operator("SequenceLast", "_npx_sequence_last")
class SequenceLast(_Sequences):
    """Takes the last step of each sequence. A length of 0, which is undefined in MXNet, gives the final step."""

    axis: Literal[0, 1] = 0

    def infer(self, data: Type, sequence_length: Type | None) -> Shape:
        shape = super().infer(data, sequence_length)
        require(shape[self.axis] != 0, "the time axis of data is empty")
        return (shape[1 - self.axis], *shape[2:])

    def run(self, data: Array, sequence_length: Array | None = None) -> Array:
        steps = data.swapaxes(0, self.axis)
        if sequence_length is None:
            return steps[-1]
        return steps[checked_lengths(sequence_length, len(steps)) - 1, np.arange(steps.shape[1])]


@operator("SequenceReverse", "_npx_sequence_reverse")
class SequenceReverse(_Sequences):
    """Reverses each sequence, and leaves its padding in place."""

    axis: Literal[0] = 0

    def run(self, data: Array, sequence_length: Array | None = None) -> Array:
        if sequence_length is None:
            return data[::-1]
        lengths, steps = checked_lengths(sequence_length, len(data)), np.arange(len(data))[:, None]
        return data[np.where(steps < lengths, lengths - 1 - steps, steps), np.arange(len(lengths))]
