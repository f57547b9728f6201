"""The export pipeline, which `export_model` and the command line share: load, translate, save and verify."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mx2onnx.exporter.class_names import class_names_metadata, read_class_names
from mx2onnx.exporter.convert import convert
from mx2onnx.exporter.inputs.spec import Input, require_weights
from mx2onnx.exporter.model import ModelOptions, given_inputs, open_model
from mx2onnx.exporter.preparation import PreparedModel, exportable_part, prepare
from mx2onnx.exporter.record import record_rewrites, with_recorded_rewrites
from mx2onnx.exporter.rewrites.options import Rewrites
from mx2onnx.exporter.source import Source
from mx2onnx.ir import opsets
from mx2onnx.ir.external_data import drafting_model
from mx2onnx.ir.graph import Graph
from mx2onnx.ir.save import save
from mx2onnx.verification.options import VerifyOptions
from mx2onnx.verification.report import Report, VerificationError
from mx2onnx.verification.samples import read_samples
from symbols.core.errors import FileError
from symbols.formats.atomic import PathLike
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
    labels: PathLike | Sequence[str] | None = None
    """The names of the classes, or a file of them."""
    verify: bool = True
    verification: VerifyOptions = field(default_factory=VerifyOptions)


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    source: Source
    graph: Graph
    opset: int
    assumptions: list[str]
    """What was assumed about the inputs, in words."""
    is_derived: bool
    """Whether a training graph's outputs had to be replaced with its predictions, without the user asking."""
    files: list[Path]
    """The files that were written: none if verification failed."""
    report: Report | None


def export(options: ExportOptions) -> ExportResult:
    """Export a model. The output file is replaced only when the new one is complete and has not failed verification."""
    opset = opsets.chosen(options.opset)
    class_names = None if options.labels is None else read_class_names(options.labels)
    with open_model(options.model) as loaded:
        exportable = exportable_part(loaded, options.model)
        model = _prepare(exportable, options)
        source, inputs = model.source, model.inputs
        logger.debug("translating")
        graph = convert(source, inputs, opset)
        metadata = source.hashes() | record_rewrites(options.model.rewrites, model)
        if class_names:
            metadata |= class_names_metadata(class_names, graph)
        path = _output_path(source, options)
        try:
            with drafting_model(path) as draft:
                logger.debug("writing")
                drafts = save(graph, opset, draft, metadata, external=options.external_data, annotate=options.annotate)
                report = _verify(source, draft, inputs, options.verification) if options.verify else None
            files = [path, *(path.with_name(file.name) for file in drafts[1:])]
        except VerificationError as failure:
            files, report = [], failure.report
    return ExportResult(
        source=source,
        graph=graph,
        opset=opset,
        assumptions=model.assumptions,
        is_derived=exportable is not loaded,
        files=files,
        report=report,
    )


def verify_file(model: ModelOptions, path: Path, options: VerifyOptions) -> tuple[Source, Report]:
    """Check an ONNX file against its model, after applying the rewrites that it was exported with."""
    from mx2onnx.verification.onnx_file import OnnxFile  # imports onnxruntime, which is slow
    from mx2onnx.verification.verifier import check

    metadata = {each.key: each.value for each in OnnxFile(path).model.metadata_props}
    recorded = with_recorded_rewrites(model, metadata)
    with open_model(recorded) as source:
        source = exportable_part(source, recorded)
        inputs = given_inputs(source, recorded)
        if recorded is not model or model.rewrites != Rewrites():
            require_weights(source, inputs)
            prepared = prepare(source, inputs, recorded.rewrites, dynamic=True)
            source, inputs = prepared.source, prepared.inputs
        return source, check(source, path, inputs, options)


def _prepare(source: Source, options: ExportOptions) -> PreparedModel:
    rewrites = options.model.rewrites
    given = given_inputs(source, options.model)
    require_weights(source, given)
    # Sample inputs show which shapes the model takes, unless they are for an input that a rewrite will replace.
    if not (rewrites.zeros or rewrites.image_input or rewrites.rename):
        samples = read_samples(options.verification.samples, source, given)
        given = [replace(x, example=samples[x.name].shape) if x.name in samples else x for x in given]
    return prepare(source, given, rewrites, dynamic=options.dynamic)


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
