"""The input shapes that SageMaker (`model-shapes.json`) and model servers (`signature.json`) save beside a model."""

from __future__ import annotations

from typing import Any

from symbols.core.errors import FileError
from symbols.formats.archives import File
from symbols.formats.symbol_json import read_json


def read_declared_shapes(file: File) -> dict[str, tuple[int, ...]]:
    document = read_json(file.path, file.name, "a list of input shapes")
    entries = document.get("inputs") if isinstance(document, dict) else document
    return dict(_entry(each, file) for each in (entries if isinstance(entries, list) else [None]))


def _entry(entry: Any, file: File) -> tuple[str, tuple[int, ...]]:
    match entry:
        case {"name": str(name), "shape": list(shape)} | {"data_name": str(name), "data_shape": list(shape)} if all(
            isinstance(dim, int | None) for dim in shape
        ):
            return name, tuple(dim or 0 for dim in shape)
    raise FileError(f"{file.name}: it should list each input's name and shape; mend it, or give the shapes by --input")
