"""Data sets: collections of samples that are read by index."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from symbols.core.errors import require
from symbols.formats.atomic import PathLike
from symbols.ndarray import NDArray
from symbols.recordio import MXIndexedRecordIO

Sample = TypeVar("Sample", covariant=True)
Result = TypeVar("Result")


class Indexable(Protocol[Sample]):
    """A list, an array or a data set."""

    def __getitem__(self, index: int, /) -> Sample: ...

    def __len__(self) -> int: ...


class Dataset(Generic[Sample]):
    """A subclass defines `__getitem__` and `__len__`. A sample with several fields is a tuple."""

    def __getitem__(self, idx: int) -> Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")

    def sample(self, sampler: Iterable[int]) -> Dataset[Sample]:
        """Return the samples at the indices that `sampler` yields."""
        return _MappedDataset(list(sampler), self.__getitem__)

    def filter(self, fn: Callable[[Sample], object]) -> Dataset[Sample]:
        """Return the samples for which `fn` returns true."""
        return self.sample(index for index in range(len(self)) if fn(self[index]))

    def take(self, count: int | None) -> Dataset[Sample]:
        """Return the first `count` samples, or all of them for `None`."""
        return self.sample(range(len(self))[:count])

    def shard(self, num_shards: int, index: int) -> Dataset[Sample]:
        """Return part number `index` of `num_shards` consecutive parts, whose lengths differ by at most one."""
        require(0 <= index < num_shards, f"the index of a shard must be from 0 to {num_shards - 1}, not {index}")
        length, longer_shards = divmod(len(self), num_shards)
        start, end = (shard * length + min(shard, longer_shards) for shard in (index, index + 1))
        return self.sample(range(start, end))

    def transform(self, fn: Callable[..., Result], lazy: bool = True) -> Dataset[Result]:
        """Return the results of `fn` on each sample's fields. With `lazy`, each is computed when it is read."""
        mapped = _MappedDataset(self, fn)
        return mapped if lazy else SimpleDataset([mapped[index] for index in range(len(self))])

    def transform_first(self, fn: Callable[..., object], lazy: bool = True) -> Dataset[object]:
        """Like `transform`, but changes only the first field, such as the image of an (image, label) pair."""
        return self.transform(lambda first, *rest: (fn(first), *rest) if rest else fn(first), lazy)


class SimpleDataset(Dataset[Sample]):
    """A list or an array as a data set."""

    def __init__(self, data: Indexable[Sample]) -> None:
        self._data = data

    def __getitem__(self, idx: int) -> Sample:
        return self._data[idx]

    def __len__(self) -> int:
        return len(self._data)


class _MappedDataset(Dataset[Sample]):
    def __init__(self, source: Indexable[object], function: Callable[..., Sample]) -> None:
        self._source, self._function = source, function

    def __getitem__(self, idx: int) -> Sample:
        fields = self._source[idx]
        return self._function(*fields) if isinstance(fields, tuple) else self._function(fields)

    def __len__(self) -> int:
        return len(self._source)


class ArrayDataset(Dataset[object]):
    """Combines lists, arrays or data sets of equal length. Each sample has one field from each of them."""

    def __init__(self, *args: Indexable[object]) -> None:
        lengths = [len(each) for each in args]
        require(len(set(lengths)) == 1, f"ArrayDataset needs one or more arrays of equal length, but got {lengths}")
        self._length = lengths[0]
        # An element of a 1-D NDArray has shape (1,), which would give a batch of labels an extra axis.
        self._data: Sequence[Indexable[object]] = [
            each.asnumpy() if isinstance(each, NDArray) and each.ndim == 1 else each for each in args
        ]

    def __getitem__(self, idx: int) -> object:
        fields = tuple(each[idx] for each in self._data)
        return fields[0] if len(fields) == 1 else fields

    def __len__(self) -> int:
        return self._length


class RecordFileDataset(Dataset[object]):
    """The records of a `.rec` file, as bytes. The `.idx` file of the same name must be in the same folder."""

    def __init__(self, filename: PathLike) -> None:
        self.filename, self.idx_file = filename, str(Path(filename).with_suffix(".idx"))
        self._record = MXIndexedRecordIO(self.idx_file, filename, "r")

    def __getitem__(self, idx: int) -> object:
        return self._record.read_idx(self._record.keys[idx])

    def __len__(self) -> int:
        return len(self._record.keys)
