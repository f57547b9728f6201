"""The export of one model of a folder, which is skipped if nothing has changed since it last succeeded."""

from __future__ import annotations

import hashlib
import io
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mx2onnx import pipeline
from mx2onnx.batch.dependencies import watch_user_files
from mx2onnx.options import ExportKeywords, ExportOptions, export_options
from mx2onnx.plugins import blaming_plugins, load_plugin_file
from mx2onnx.reports.progress import showing_progress
from mx2onnx.results import Failure, ModelResult
from mx2onnx.source.model import array_digest
from symbols.core.errors import FileError
from symbols.formats.archives import files_below
from symbols.formats.atomic import PathLike, file_errors
from symbols.formats.checkpoint import find_checkpoint


class Settings(NamedTuple):
    keywords: ExportKeywords
    plugins: Sequence[Path]


@dataclass(frozen=True)
class Job:
    """One model to export."""

    name: str
    path: Path
    out: Path
    settings: Settings
    last_result: ModelResult | None
    """The model's entry in the last report."""
    packages: str
    """The installed packages."""

    def run(self) -> ModelResult:
        """Export the model unless it is unchanged. Errors become results too."""
        started = time.monotonic()
        with redirect_stderr(io.StringIO()) as log, redirect_stdout(log), showing_progress(quiet=False):
            try:
                result = self._export_if_changed()
            except Exception as error:
                result = self.failed(Failure.from_exception(error))
        seconds = round(time.monotonic() - started, 2)
        return result if result.unchanged else replace(result, log=log.getvalue(), seconds=seconds)

    def failed(self, failure: Failure) -> ModelResult:
        return ModelResult(name=self.name, path=str(self.path), error=failure)

    def _export_if_changed(self) -> ModelResult:
        keywords, plugins = self.settings
        options = export_options(self.path, self.out, keywords)
        described = [self.path, self.out, {**keywords, "force": None}, plugins, self.packages]
        inputs = _digest(json.dumps(described, sort_keys=True, default=_as_text), self._input_files(options))
        if (last := self.last_result) and last.fingerprint == _fingerprint(inputs, last):
            return replace(last, unchanged=True)

        with file_errors(f"cannot create the folder {self.out.parent}"):
            self.out.parent.mkdir(parents=True, exist_ok=True)
        user_files = watch_user_files()
        with blaming_plugins():
            for file in plugins:
                load_plugin_file(file)
            result = ModelResult.of(pipeline.export(options)[0], self.name, str(self.path))
        result = replace(result, dependencies=user_files()) if result.ok else result
        return replace(result, fingerprint=_fingerprint(inputs, result)) if result.ok else result

    def _input_files(self, options: ExportOptions) -> Iterator[PathLike]:
        """The model's files, and the files that its options name."""
        yield from (self.path, *options.named_files)
        if self.path.suffix == ".json" and self.path.is_file():
            with suppress(FileError), find_checkpoint(self.path) as checkpoint:
                yield from [checkpoint.shapes.name] if checkpoint.shapes else []
                yield from [file.name] if (file := checkpoint.weights(options.source.epoch)) else []


def _as_text(value: object) -> str:
    return str(value) if isinstance(value, Path | type | np.dtype) else array_digest(np.asarray(value))


def _fingerprint(inputs: str, result: ModelResult) -> str:
    return _digest(inputs, [*result.files, *(result.dependencies or [])])


def _digest(text: str, paths: Iterable[PathLike]) -> str:
    """A hash of `text` and of the content of `paths`. Times of modification play no part."""
    digest = hashlib.sha256(ascii(text).encode())
    for path in map(Path, paths):
        for file in _files_on_disk(path):
            with file_errors(file), file.open("rb") as content:
                digest.update(bytes(file) + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def _files_on_disk(path: Path) -> list[Path]:
    """The files that hold `path`: those in a folder, the file itself, the archive that it is in, or none."""
    if path.is_dir():
        return [file.path for file in files_below(path) if file.path.exists()]
    return [file for file in (path, *path.parents) if file.is_file()]
