"""Samplers choose the order in which the samples of a data set are read."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from symbols.core.errors import require

Item = TypeVar("Item")


class Sampler(Generic[Item]):
    """Yields indices, or lists of indices. A subclass defines `__iter__` and `__len__`."""

    def __iter__(self) -> Iterator[Item]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")


class _IndexSampler(Sampler[int]):
    def __init__(self, indices: Sequence[int]) -> None:
        self._indices = indices

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class SequentialSampler(_IndexSampler):
    """Yields `length` consecutive indices, beginning at `start`."""

    def __init__(self, length: int, start: int = 0) -> None:
        super().__init__(range(start, start + length))


class RandomSampler(_IndexSampler):
    """Yields the indices below `length` in a new random order each time. `np.random.seed` decides the order."""

    def __init__(self, length: int) -> None:
        super().__init__(range(length))

    def __iter__(self) -> Iterator[int]:
        return iter(np.random.permutation(len(self)).tolist())


class FilterSampler(_IndexSampler):
    """Yields the indices of the samples for which `fn` returns true."""

    def __init__(self, fn: Callable[[Item], object], dataset: Iterable[Item]) -> None:
        super().__init__([index for index, sample in enumerate(dataset) if fn(sample)])


class BatchSampler(Sampler[list[int]]):
    """Groups the indices of another sampler into batches.

    `last_batch` says what happens to an incomplete last batch: "keep" yields it, "discard" drops it, and "rollover"
    puts it at the start of the next pass.
    """

    def __init__(self, sampler: Sampler[int] | Collection[int], batch_size: int, last_batch: str = "keep") -> None:
        require(batch_size > 0, f"batch_size must be positive, not {batch_size}")
        require(
            last_batch in ("keep", "discard", "rollover"),
            f"last_batch must be 'keep', 'discard' or 'rollover', not {last_batch!r}",
        )
        self._sampler, self._batch_size, self._last_batch = sampler, batch_size, last_batch
        self._left_over: list[int] = []

    def __iter__(self) -> Iterator[list[int]]:
        indices, self._left_over = [*self._left_over, *self._sampler], []
        for start in range(0, len(indices), self._batch_size):
            batch = indices[start : start + self._batch_size]
            if len(batch) == self._batch_size or self._last_batch == "keep":
                yield batch
            elif self._last_batch == "rollover":
                self._left_over = batch

    def __len__(self) -> int:
        full_batches, remainder = divmod(len(self._left_over) + len(self._sampler), self._batch_size)
        return full_batches + 1 if remainder and self._last_batch == "keep" else full_batches
