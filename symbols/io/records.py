"""Iterating over the images of a `.rec` file."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symbols import ndarray, recordio
from symbols.core.dims import FLOAT32, Array
from symbols.core.errors import UnsupportedError, listing
from symbols.formats.atomic import PathLike
from symbols.formats.images import decode_image
from symbols.io.io import DataDesc, IndexedIter
from symbols.ndarray import NDArray
from symbols.ops.image import LINEAR

# These options change only how fast MXNet reads the file, or the order of a shuffle.
_IGNORED_OPTIONS = {"ctx", "path_imgidx", "prefetch_buffer", "preprocess_threads", "round_batch", "seed", "verbose"}


class RecordFile:
    """The image records of a `.rec` file, by position. It needs no index file."""

    def __init__(self, path: PathLike) -> None:
        self._reader = recordio.MXRecordIO(path, "r")
        self._offsets = [0]
        while self._reader.read() is not None:
            self._offsets.append(self._reader.tell())

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, position: int) -> tuple[recordio.IRHeader, bytes]:
        return recordio.unpack(self._reader.read_at(self._offsets[position]))


class ImageRecordIter(IndexedIter):
    """Yields batches of the images in a `.rec` file, prepared for evaluation.

    Each image is resized so that its shorter side is `resize`, if that is given, and its middle is cut out to
    `data_shape` (channels, height, width). The values are then `(pixel - mean) / std * scale`. Options for random
    augmentation, such as `rand_crop`, are accepted only if they are off.
    """

    def __init__(
        self,
        *,
        path_imgrec: PathLike,
        data_shape: Sequence[int],
        batch_size: int,
        label_width: int = 1,
        shuffle: bool = False,
        resize: int = -1,
        inter_method: int = LINEAR,
        mean_r: float = 0,
        mean_g: float = 0,
        mean_b: float = 0,
        std_r: float = 1,
        std_g: float = 1,
        std_b: float = 1,
        scale: float = 1,
        data_name: str = "data",
        label_name: str = "softmax_label",
        **options: object,
    ) -> None:
        if unsupported := [name for name, value in options.items() if value and name not in _IGNORED_OPTIONS]:
            raise UnsupportedError(f"ImageRecordIter does not support {listing(unsupported)}; remove these options")
        self._records, self._shape = RecordFile(path_imgrec), data_shape
        self._shorter_side, self._interpolation = resize, inter_method
        self._mean = np.array([mean_r, mean_g, mean_b], FLOAT32)[: data_shape[0]]
        self._factor = scale / np.array([std_r, std_g, std_b], FLOAT32)[: data_shape[0]]
        super().__init__(len(self._records), batch_size, shuffle, "pad")
        self.provide_data = [DataDesc(data_name, (batch_size, *data_shape))]
        self.provide_label = [DataDesc(label_name, label_shape(batch_size, label_width))]

    def _read(self, positions: Array) -> tuple[list[Array], list[Array]]:
        headers, images = zip(*(self._records[position] for position in positions))
        labels = np.array([header.label for header in headers], FLOAT32).reshape(self.provide_label[0].shape)
        return [np.stack([self._prepare(data) for data in images])], [labels]

    def _prepare(self, data: bytes) -> Array:
        channels, height, width = self._shape
        image = np.atleast_3d(decode_image(data, "L" if channels == 1 else "RGB", upright=True))
        if self._shorter_side > 0:
            image = self._resize(image, self._shorter_side, keep_ratio=True)
        if image.shape[0] < height:
            image = self._resize(image, int(height / image.shape[0] * image.shape[1]), height)
        if image.shape[1] < width:
            image = self._resize(image, width, int(width / image.shape[1] * image.shape[0]))
        top, left = (image.shape[0] - height) // 2, (image.shape[1] - width) // 2
        return ((image[top : top + height, left : left + width] - self._mean) * self._factor).transpose(2, 0, 1)

    def _resize(self, image: Array, *size: int, keep_ratio: bool = False) -> Array:
        return ndarray.image.resize(
            NDArray(image), size=size, keep_ratio=keep_ratio, interp=self._interpolation
        ).asnumpy()


def label_shape(batch_size: int, label_width: int) -> tuple[int, ...]:
    return (batch_size, label_width) if label_width > 1 else (batch_size,)
