"""Iterating over batches of images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from symbols.core.dims import FLOAT32, Array
from symbols.core.errors import FileError, GraphError, ShapeError
from symbols.formats.atomic import PathLike, file_errors
from symbols.image.augmenters import Augmenter, CreateAugmenter, SequentialAug
from symbols.image.image import imdecode, imread
from symbols.io.io import DataDesc, IndexedIter
from symbols.io.records import RecordFile, label_shape
from symbols.ndarray import NDArray


class ImageIter(IndexedIter):
    """Yields batches of RGB images of shape `data_shape`, which is (3, height, width).

    The images come from one of three sources: the record file `path_imgrec`, the list file `path_imglist`, or
    `imglist`, a list of [label, path]. Paths are relative to `path_root`. Each image goes through the steps in
    `aug_list`; by default, `CreateAugmenter` makes them from the remaining keyword arguments.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: PathLike | None = None,
        path_imglist: PathLike | None = None,
        path_root: PathLike | None = None,
        path_imgidx: PathLike | None = None,
        shuffle: bool = False,
        *,
        aug_list: Sequence[Augmenter] | None = None,
        imglist: Sequence[Sequence[ArrayLike]] | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: DTypeLike = "float32",
        last_batch_handle: str = "pad",
        **kwargs: object,
    ) -> None:
        if bool(path_imgrec) + bool(path_imglist) + (imglist is not None) != 1:
            raise GraphError("ImageIter needs exactly one of path_imgrec, path_imglist and imglist")
        self._records = RecordFile(path_imgrec) if path_imgrec else None
        self._entries = _read_list(path_imglist) if path_imglist else imglist or []
        self._root, self._label_dtype = Path(path_root or ""), dtype
        create_steps: Callable[..., Sequence[Augmenter]] = CreateAugmenter
        self._prepare = SequentialAug(create_steps(data_shape, **kwargs) if aug_list is None else aug_list)
        super().__init__(len(self._records or self._entries), batch_size, shuffle, last_batch_handle)
        self.data_shape = tuple(data_shape)
        self.provide_data = [DataDesc(data_name, (batch_size, *data_shape))]
        self.provide_label = [DataDesc(label_name, label_shape(batch_size, label_width))]

    def _read(self, positions: Array) -> tuple[list[Array], list[Array]]:
        images, labels = zip(*map(self._read_sample, positions))
        prepared = [np.asarray(self._prepare(image), FLOAT32).transpose(2, 0, 1) for image in images]
        if wrong := {each.shape for each in prepared} - {self.data_shape}:
            raise ShapeError(f"aug_list gave an image of shape {wrong.pop()}; add a step to make it {self.data_shape}")
        return [np.stack(prepared)], [np.array(labels, self._label_dtype).reshape(self.provide_label[0].shape)]

    def _read_sample(self, position: int) -> tuple[NDArray, object]:
        if self._records:
            header, data = self._records[position]
            return imdecode(data), header.label
        *label, path = self._entries[position]
        return imread(self._root / str(path)), label


def _read_list(path: PathLike) -> list[list[ArrayLike]]:
    """Read a `.lst` file. Each line has an index, one or more labels and a path, separated by tabs."""
    try:
        with file_errors(path):
            lines = Path(path).read_text("utf-8-sig").splitlines()
        rows = [line.strip().split("\t") for line in lines if line.strip()]
        return [[float(first), *map(float, rest), name] for _, first, *rest, name in rows]
    except ValueError:
        raise FileError(f"{path} is not an image list: each line must have an index, labels and a path") from None
