"""The facts that let a report be filed and repeated: which files were compared, and with which software."""

from __future__ import annotations

import hashlib
import os
import platform
from importlib import metadata

import numpy
import onnx
import onnxruntime

from mx2onnx.exporter.source import Source
from mx2onnx.verification.onnx_file import OnnxFile
from mx2onnx.verification.options import VerifyOptions
from symbols.core.version import __version__
from symbols.formats.atomic import PathLike, file_errors


def file_hashes(source: Source, file: OnnxFile, options: VerifyOptions, is_fresh: bool) -> dict[str, str]:
    """The SHA-256 digest of each file that takes part, by its role."""
    # The export has just hashed the checkpoint, for the file's metadata.
    known = {entry.key: entry.value for entry in file.model.metadata_props} if is_fresh else source.hashes()
    hashes = {role: known[key] for role in ("symbol", "params") if (key := f"mxnet_{role}_sha256") in known}
    hashes["onnx"] = _sha256(file.path)
    for number, name in enumerate(file.data_files):
        hashes[f"onnx_data_{number}" if number else "onnx_data"] = _sha256(file.folder / name)
    for role, given in (("samples", options.samples), ("expect", options.expect)):
        if isinstance(given, str | os.PathLike) and os.path.isfile(given):
            hashes[role] = _sha256(given)
    return hashes


def library_versions() -> dict[str, str]:
    libraries = {module.__name__: module.__version__ for module in (numpy, onnx, onnxruntime)}
    return {
        "mx2onnx": __version__,
        "python": platform.python_version(),
        "numba": metadata.version("numba"),
        **libraries,
    }


def _sha256(path: PathLike) -> str:
    with file_errors(path), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
