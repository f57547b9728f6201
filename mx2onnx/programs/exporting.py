"""Writing the files and the reports for the networks that were captured."""

from __future__ import annotations

import logging
import re
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np

from mx2onnx import pipeline
from mx2onnx.exporter.targets import find_target
from mx2onnx.ir import opsets
from mx2onnx.options import ExportKeywords, export_options
from mx2onnx.overwriting import SAMPLES, require_replaceable
from mx2onnx.programs.capturing import FOR_CALIBRATING, FOR_VERIFYING, Captured, Recorder, Sample
from mx2onnx.reports.folder import require_replaceable_reports, write_reports
from mx2onnx.results import Failure, FolderResult, ModelResult
from mx2onnx.source.inputs.fitting import axis_names
from mx2onnx.source.inputs.spec import Input
from symbols.core.dims import Array
from symbols.core.errors import FileError, GraphError, listing
from symbols.formats.atomic import file_errors, replacing
from symbols.ndarray.interception import suspended

logger = logging.getLogger(__name__)

_KEYWORDS = {"opset", "target", "precision", "external_data", "force", "verify", "tolerance", "strict", "seed"}
_MAX_NAME_LENGTH = 100


class Capture:
    """What `mx2onnx.capture` returns. After its `with` block, `result` has the content of `report.json`."""

    result: FolderResult

    def __init__(self, folder: Path, keywords: ExportKeywords, save_samples: bool) -> None:
        self._folder, self._keywords, self._save_samples = folder.absolute(), keywords, save_samples
        self._force, self._given_folder = keywords.get("force", False), folder
        for name in keywords.keys() - _KEYWORDS:
            raise TypeError(f"capture has no keyword {name!r}; it takes {listing(sorted(_KEYWORDS), len(_KEYWORDS))}")
        # Mistakes are found now, and not after the program has run.
        options = export_options(folder, None, keywords | {"samples": [{}]})
        opsets.chosen(options.opset), find_target(options.target)
        if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
            raise FileError(f"{folder} is not a folder; give the folder for the ONNX files")
        require_replaceable_reports(folder, self._force)
        self.recorder = Recorder(FOR_VERIFYING if options.precision == "float32" else FOR_CALIBRATING)
        self._names: set[str] = set()

    def __enter__(self) -> Self:
        self.recorder.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None) -> None:
        self.recorder.close()
        if kind is None:
            self.result = self.export()

    def export(self) -> FolderResult:
        """Write a file for each graph that was recorded."""
        captured, failures = self.recorder.captured, self.recorder.failures
        if not (captured or failures):
            raise GraphError(
                "the program called no network, so there is nothing to export; give it the arguments with which it "
                "predicts. Blocks without weights, and calls in other processes, are not captured"
            )
        folder = self._given_folder if self._given_folder.absolute() == self._folder else self._folder
        with file_errors(f"cannot create the folder {folder}"):
            folder.mkdir(parents=True, exist_ok=True)
        for note in dict.fromkeys(note for graph in captured for note in _notes_on_callers(graph)):
            logger.info("%s", note)
        with suspended():
            results = [result for graph in _without_warm_ups(captured) for result in self._export(graph, folder)]
        results += [ModelResult(name=self._new_name(name), path=name, error=why) for name, why in failures.items()]
        return write_reports(folder.resolve().name, folder, results)

    def _export(self, captured: Captured, folder: Path) -> Iterator[ModelResult]:
        """If an axis turns out to be wrong at some size, write a file for each size that the program used."""
        pending = [(captured.identity.inputs, captured.samples)]
        for inputs, samples in pending:
            name, started = self._new_name(captured.identity.network), time.monotonic()
            try:
                result = self._export_file(captured, inputs, samples, folder / f"{name}.onnx")
            except Exception as error:  # a network that fails does not stop the others
                result = ModelResult(name=name, path=captured.identity.network, error=Failure.from_exception(error))
            if result.verification is not None and (failed := result.verification.failed_axes):
                pending += _by_size(inputs, samples, failed[-1])
                self._names.remove(name.casefold())
            else:
                _log_outcome(result)
                yield replace(result, seconds=round(time.monotonic() - started, 2))

    def _export_file(
        self, captured: Captured, inputs: Sequence[Input], samples: Sequence[Sample], path: Path
    ) -> ModelResult:
        source = replace(
            captured.source,
            inputs=[replace(spec, requested_axes=tuple(axis_names(inputs))) for spec in inputs],
            metadata=replace(captured.identity, inputs=inputs, callers=list(captured.callers)).to_metadata(),
            assumptions=[
                *_notes_on_callers(captured),
                *(text for text in captured.source.assumptions if not text.startswith("assumed")),
            ],
        )
        keywords = self._keywords | {"samples": [sample.inputs for sample in samples]}
        if keywords.get("verify", True):
            keywords["expect"] = [sample.outputs for sample in samples]
        sample_files = [path.with_suffix(f".{role}.npz") for role in ("inputs", "outputs") if self._save_samples]
        for file in sample_files:
            require_replaceable(file, SAMPLES, force=self._force)
        result = ModelResult.of(
            pipeline.export(export_options(source, path, keywords))[0], path.stem, captured.identity.network
        )
        if not result.ok:
            return result
        outputs = dict(zip((output.name for output in result.outputs), samples[0].outputs))
        for file, arrays in zip(sample_files, (samples[0].inputs, outputs)):
            _save_arrays(file, arrays)
        return replace(result, files=[*result.files, *map(str, sample_files)])

    def _new_name(self, network: str) -> str:
        """A name for a file, which is also unique where case is ignored."""
        stem = re.sub(r"[^\w-]+", "_", network)[:_MAX_NAME_LENGTH]
        names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        name = next(name for name in names if name.casefold() not in self._names)
        self._names.add(name.casefold())
        return name


def _log_outcome(result: ModelResult) -> None:
    """Failures are printed with the report."""
    verdict = "" if result.verification is None else result.verification.verdict
    logger.info("%s: %s", result.name, verdict if result.status == "inconclusive" else result.status)
    if "--sample" in verdict:
        logger.info("in a capture, the samples are the program's own calls; let it predict on more, or other, inputs")


def _notes_on_callers(captured: Captured) -> list[str]:
    return [
        f"{name} stays in Python, and the networks that it calls are exported, because {reason}"
        for name, reason in captured.callers.items()
    ]


def _without_warm_ups(captured: Sequence[Captured]) -> Iterator[Captured]:
    """Leave out a call that came before the weights were loaded, if the network was called again afterwards."""
    for graph in captured:
        same_network = [other for other in captured if other.owner is graph.owner]
        if not graph.is_warm_up or all(other.is_warm_up for other in same_network):
            counts = [len(other.initial_weights) for other in same_network if other.is_warm_up]
            yield replace(graph, identity=replace(graph.identity, warm_ups=counts))


def _by_size(
    inputs: Sequence[Input], samples: Sequence[Sample], axis: str
) -> list[tuple[Sequence[Input], list[Sample]]]:
    """Group the samples by their size on an axis, and fix that axis for each group."""
    spec = next(spec for spec in inputs if axis in (spec.shape or ()))
    groups: dict[int, list[Sample]] = {}
    for sample in samples:
        groups.setdefault(sample.inputs[spec.name].shape[(spec.shape or ()).index(axis)], []).append(sample)
    return [([spec.at({axis: size}) for spec in inputs], group) for size, group in groups.items()]


def _save_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """Like `np.savez`, with any names, and with the comment that shows that this file may be replaced."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.comment = b"mx2onnx samples"
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
