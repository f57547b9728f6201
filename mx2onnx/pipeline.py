"""The export pipeline, which `export_model` and the command line share: load, translate, save and verify."""

from __future__ import annotations

import logging
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from mx2onnx.exporter.convert import convert
from mx2onnx.exporter.inputs.guessing import complete_inputs
from mx2onnx.exporter.inputs.spec import Input, require_weights
from mx2onnx.exporter.model import ModelOptions, given_inputs, open_model
from mx2onnx.exporter.source import Source
from mx2onnx.exporter.support import require_support
from mx2onnx.ir import opsets
from mx2onnx.ir.external_data import drafting_model
from mx2onnx.ir.graph import Graph
from mx2onnx.ir.save import save
from mx2onnx.verification.feeds import read_samples
from mx2onnx.verification.options import VerifyOptions
from mx2onnx.verification.report import Report, VerificationError
from symbols.core.errors import FileError
from symbols.formats.checkpoint import prefix_of

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """Everything that an export depends on."""

    model: ModelOptions
    path: Path | None = None
    """The file to write. By default it is named after the model, in the current folder."""
    opset: int | None = None
    dynamic: bool = True
    """Whether a shape that the graph declares is only an example, so that its axes may be dynamic."""
    external_data: bool = False
    annotate: bool = False
    """Whether to record the type and shape of every intermediate tensor."""
    verify: bool = True
    verification: VerifyOptions = field(default_factory=VerifyOptions)


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    source: Source
    graph: Graph
    opset: int
    assumptions: list[str]
    """What was assumed about the inputs, in words."""
    files: list[Path]
    """The files that were written: none if verification failed."""
    report: Report | None


def export(options: ExportOptions) -> ExportResult:
    """Export a model. The output file is replaced only when the new one is complete and has not failed verification."""
    opset = opsets.chosen(options.opset)
    with open_model(options.model) as source:
        require_support(source.graph)
        inputs, assumptions = _resolve_inputs(source, options)
        logger.debug("translating")
        graph = convert(source, inputs, opset)
        path = _output_path(source, options)
        try:
            with drafting_model(path) as draft:
                logger.debug("writing")
                drafts = save(
                    graph, opset, draft, source.hashes(), external=options.external_data, annotate=options.annotate
                )
                report = _verify(source, draft, inputs, options.verification) if options.verify else None
            files = [path, *(path.with_name(file.name) for file in drafts[1:])]
        except VerificationError as failure:
            files, report = [], failure.report
    return ExportResult(source=source, graph=graph, opset=opset, assumptions=assumptions, files=files, report=report)


def _resolve_inputs(source: Source, options: ExportOptions) -> tuple[list[Input], list[str]]:
    """Return the inputs with their shapes and types, and what had to be assumed."""
    given = given_inputs(source, options.model)
    require_weights(source, given)
    samples = read_samples(options.verification.samples, source, given)
    given = [replace(x, example=samples[x.name].shape) if x.name in samples else x for x in given]
    return complete_inputs(source, given, open_declared=options.dynamic)


def _output_path(source: Source, options: ExportOptions) -> Path:
    path = options.path or Path(f"{prefix_of(source.files.get('symbol') or source.files['params'])}.onnx")
    originals = [file.path for file in source.files.values()]
    originals += [archive for file in source.files.values() for archive in file.name.parents if archive.is_file()]
    if os.path.exists(path) and any(path.samefile(original) for original in originals):
        raise FileError(f"cannot write {path}: this is one of the model's own files; choose another name")
    return path


def _verify(source: Source, draft: Path, inputs: list[Input], options: VerifyOptions) -> Report:
    """Raises `VerificationError` on failure, so that the draft is discarded."""
    from mx2onnx.verification.verifier import check  # imports onnxruntime, which is slow

    report = check(source, draft, inputs, options, is_fresh=True)
    if not report.ok:
        raise VerificationError(report)
    return report
