"""Data sets whose samples are (image, label) pairs.

`flag` is 1 for RGB images and 0 for grey ones. `transform(image, label)` replaces each sample by its result.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from symbols import image, recordio
from symbols.core.errors import FileError
from symbols.formats.atomic import PathLike
from symbols.gluon.data.dataset import Dataset, RecordFileDataset

Transform: TypeAlias = Callable[..., object]


class ImageFolderDataset(Dataset[object]):
    """The JPEG and PNG files in the subfolders of `root`, with one subfolder for each class.

    `synsets` lists the class names in sorted order, and `items` has the path and label of each image.
    """

    def __init__(self, root: PathLike, flag: int = 1, transform: Transform | None = None) -> None:
        self._root, self._flag, self._transform = str(Path(root).expanduser()), flag, transform
        self._exts = [".jpg", ".jpeg", ".png"]
        self._list_images(self._root)

    def _list_images(self, root: str) -> None:
        if not Path(root).is_dir():
            raise FileError(f"{root} is not a folder; ImageFolderDataset needs one with a subfolder for each class")
        self.synsets = sorted(each.name for each in Path(root).iterdir() if each.is_dir())
        self.items = [
            (path, label)
            for label, name in enumerate(self.synsets)
            for path in sorted(map(str, Path(root, name).iterdir()))
            if Path(path).suffix.lower() in self._exts
        ]

    def __getitem__(self, idx: int) -> object:
        path, label = self.items[idx]
        sample = image.imread(path, self._flag), label
        return sample if self._transform is None else self._transform(*sample)

    def __len__(self) -> int:
        return len(self.items)


class ImageRecordDataset(RecordFileDataset):
    """The images in a `.rec` file."""

    def __init__(self, filename: PathLike, flag: int = 1, transform: Transform | None = None) -> None:
        super().__init__(filename)
        self._flag, self._transform = flag, transform

    def __getitem__(self, idx: int) -> object:
        header, data = recordio.unpack(self._record.read_idx(self._record.keys[idx]))
        sample = image.imdecode(data, self._flag), header.label
        return sample if self._transform is None else self._transform(*sample)
