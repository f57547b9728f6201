"""Batches of inputs, as `Module` takes them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symbols.core.dims import FLOAT32, Array
from symbols.core.errors import require
from symbols.dsl.nesting import as_list
from symbols.ndarray.ndarray import NDArray

__all__ = ["DataBatch", "DataDesc", "NDArrayIter"]


@dataclass(frozen=True)
class DataDesc:
    """An input. It unpacks as the pair of name and shape."""

    name: str
    shape: Sequence[int]
    dtype: Any = np.float32
    layout: str = "NCHW"

    def __getitem__(self, index: int) -> Any:
        return (self.name, self.shape)[index]


@dataclass
class DataBatch:
    """An array for each input. The last `pad` rows only fill the batch."""

    data: Sequence[NDArray]
    label: Sequence[NDArray] | None = None
    pad: int | None = None
    index: Any = None
    bucket_key: Any = None
    provide_data: Sequence[Any] | None = None
    provide_label: Sequence[Any] | None = None


class NDArrayIter:
    """Batches from arrays in memory, given as one array, a list or a dict. The last is filled up from the start."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
    ) -> None:
        require(not shuffle and last_batch_handle in ("pad", "discard"), "shuffling and rolling over are for training")
        self._data, self._label = _by_name(data, data_name), _by_name(label, label_name)
        lengths = {len(array) for array in (*self._data.values(), *self._label.values())}
        require(len(lengths) == 1 and batch_size > 0, "it needs arrays of one length, and a positive batch_size")
        self.batch_size, self._length = batch_size, lengths.pop()
        self._length -= self._length % batch_size if last_batch_handle == "discard" else 0
        self.provide_data, self.provide_label = (
            [DataDesc(name, (batch_size, *x.shape[1:]), x.dtype.type) for name, x in arrays.items()]
            for arrays in (self._data, self._label)
        )
        self.reset()

    def reset(self) -> None:
        self._starts = iter(range(0, self._length, self.batch_size))

    def __iter__(self) -> Iterator[DataBatch]:
        return self

    def __next__(self) -> DataBatch:
        rows = next(self._starts) + np.arange(self.batch_size)
        data, label = ([NDArray(x[rows % self._length]) for x in each.values()] for each in (self._data, self._label))
        return DataBatch(data, label, pad=int((rows >= self._length).sum()), provide_data=self.provide_data)

    next = __next__


def _by_name(arrays: Any, name: str) -> dict[str, Array]:
    if not isinstance(arrays, Mapping):
        listed = as_list(arrays)
        arrays = {name if len(listed) == 1 else f"_{position}_{name}": x for position, x in enumerate(listed)}
    return {key: np.asarray(x, None if isinstance(x, NDArray) else FLOAT32) for key, x in sorted(arrays.items())}
