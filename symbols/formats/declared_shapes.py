"""The input shapes that SageMaker and model servers save beside a model, in files such as `model-shapes.json`."""

from __future__ import annotations

from symbols.core.errors import FileError
from symbols.formats.archives import File
from symbols.formats.symbol_json import Json, read_json


def read_declared_shapes(file: File) -> dict[str, tuple[int, ...]]:
    """The shape of each input by name, with 0 for an unknown size."""
    document = read_json(file.path, file.name, "a list of input shapes")
    entries = document.get("inputs", document.get("data_shapes")) if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise _invalid_file(file)
    return dict(_name_and_shape(entry, file) for entry in entries)


def _name_and_shape(entry: Json, file: File) -> tuple[str, tuple[int, ...]]:
    match entry:
        case {"name": str(name), "shape": list(shape)} | {"data_name": str(name), "data_shape": list(shape)}:
            sizes = [size or 0 for size in shape if isinstance(size, int | None)]
            if len(sizes) == len(shape):
                return name, tuple(sizes)
    raise _invalid_file(file)


def _invalid_file(file: File) -> FileError:
    return FileError(
        f'{file.name}: expected a list of inputs such as [{{"name": "data", "shape": [1, 3, 224, 224]}}]; '
        "correct the file, or give the shapes with --input"
    )
