"""Telling what a file is by its first bytes, so that a wrong one is refused for what it is."""

from __future__ import annotations

import enum
import re

from symbols.core.errors import FileError

HEAD_BYTES = 512


class Kind(enum.Enum):
    """Each with how it begins, and what to tell someone who gave it for something else."""

    EMPTY = rb"\Z", "it is empty; copy or download it again"
    LFS = (
        rb"(\xef\xbb\xbf)?version https://git-lfs",
        "it is a Git LFS pointer; run `git lfs pull` in its repository to get the real file",
    )
    PARAMS = rb"\x12\x01\0{6}", "it holds weights"
    NPY = rb"\x93NUMPY", "it holds one NumPy array"
    ZIP = rb"PK(\x03\x04|\x05\x06)", "it is a zip archive"
    TAR = rb"\x1f\x8b|BZh|\xfd7zXZ|.{257}ustar", "it is a compressed file or a tar archive"
    JSON = rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*[{\[]", "it is JSON text"
    WEB_PAGE = rb"\s*<(?i:!doctype|html)", "it is a web page; download the raw file instead"
    PICKLE = rb"\x80[\x02-\x05]", "it is a Python pickle, which is never opened"
    OTHER = rb"", "it is damaged, or of another kind"

    def refusal(self, wanted: str) -> FileError:
        return FileError(f"not {wanted}: {self.value[1]}")


def kind_of(head: bytes) -> Kind:
    return next(kind for kind in Kind if re.match(kind.value[0], head[:HEAD_BYTES], re.DOTALL))
