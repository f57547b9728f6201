"""The steps of `export`, `verify` and `import`, in order."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from mx2onnx.exporter.class_names import class_names_metadata, read_class_names
from mx2onnx.exporter.convert import convert
from mx2onnx.exporter.targets import DEFAULT_TARGET, find_target, record_target, recorded_target
from mx2onnx.ir import opsets
from mx2onnx.ir.external_data import data_path, drafting_model
from mx2onnx.ir.graph import Graph
from mx2onnx.ir.save import save
from mx2onnx.ir.target import Target
from mx2onnx.options import ExportKeywords, ExportOptions, model_options, verify_options
from mx2onnx.overwriting import IMPORTED_GRAPH, ONNX_MODEL, require_replaceable
from mx2onnx.plugins import load_installed_plugins
from mx2onnx.precision import PRECISION_KEY
from mx2onnx.results import ExportResult, ImportResult, TensorInfo, VerifyResult
from mx2onnx.source.naming import Names
from mx2onnx.source.options import ModelOptions, Rewrites
from mx2onnx.source.preparation import PreparedModel, given_inputs, open_model, prepare_model
from mx2onnx.source.record import REWRITES_KEY, record_rewrites, with_recorded_rewrites
from mx2onnx.verification.options import VerifyOptions
from mx2onnx.verification.report import Report, VerificationError
from symbols.core.errors import Error
from symbols.core.forking import delay_fork
from symbols.core.version import __version__
from symbols.formats.checkpoint import prefix_of

# Verification and reduced precision import onnxruntime, which is slow, so they are imported where they are used.
if TYPE_CHECKING:
    from mx2onnx.verification.onnx_file import OnnxFile

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Translation:
    """A prepared model and its ONNX graph."""

    model: PreparedModel
    graph: Graph
    opset: int
    target: Target

    @classmethod
    def of(cls, model: PreparedModel, opset: int, target: Target) -> _Translation:
        logger.debug("translating")
        return cls(model, convert(model.source, model.inputs, opset, target), opset, target)


def export(options: ExportOptions) -> tuple[ExportResult, PreparedModel]:
    """Export a model. The output file is replaced only when the new one is complete and has not failed verification."""
    load_installed_plugins()
    opset, target = opsets.chosen(options.opset), find_target(options.target)
    class_names = None if options.labels is None else read_class_names(options.labels)
    # A child forked by another thread would inherit locks that onnxruntime and `cached_property` hold meanwhile.
    with delay_fork, prepare_model(options.source) as model:
        files = model.source.files
        path = options.path or Path(f"{prefix_of(files.get('symbol') or files['params'])}.onnx")
        _require_replaceable(path, path, model, options)
        while True:
            translation = _Translation.of(model, opset, target)
            metadata = _metadata(translation, options) | class_names_metadata(
                class_names, translation.graph, model.source.class_names
            )
            written, report = _write(translation, path, metadata, options)
            if report is None or (narrower := model.with_one_axis_fixed(report.failed_axes)) is None:
                break
            model = narrower
    result = ExportResult(
        source=model.source.file_names,
        changes=list(model.source.changes),
        opset=opset,
        target=options.target,
        assumptions=model.assumptions,
        files=list(map(str, written)),
        inputs=[TensorInfo.of(value.name, value.type) for value in translation.graph.inputs],
        outputs=[TensorInfo.of(value.name, value.type) for value in translation.graph.outputs],
        verification=report,
    )
    return result, model


def _require_replaceable(path: Path, model_path: Path, model: PreparedModel, options: ExportOptions) -> None:
    reads = [*model.source.file_names.values(), *options.named_files]
    require_replaceable(path, ONNX_MODEL, force=options.force, reads=reads, belongs_to=model_path)


def _metadata(translation: _Translation, options: ExportOptions) -> dict[str, str]:
    source = translation.model.source
    metadata = source.hashes() | {**source.metadata} | record_target(options.target, translation.graph)
    if options.precision != "float32":
        metadata[PRECISION_KEY] = options.precision
    # A plain export needs no record: `verify` finds the same graph by loading the checkpoint.
    if source.changes or source.inputs or source.saved_inputs or options.precision != "float32":
        metadata |= record_rewrites(options.source.rewrites, translation.model)
    return metadata


def _write(
    translation: _Translation, path: Path, metadata: Mapping[str, str], options: ExportOptions
) -> tuple[list[Path], Report | None]:
    """Write a draft, verify it, and put it in place. Returns the files that were written."""
    write_draft = _write_float32 if options.precision == "float32" else _write_reduced
    try:
        with drafting_model(path) as draft:
            logger.debug("writing")
            drafts, report = write_draft(translation, draft, metadata, options)
            if report is not None and not report.ok:
                raise VerificationError(report)  # so that the draft is discarded
            if data_path(draft) in drafts:
                _require_replaceable(data_path(path.resolve()), path, translation.model, options)
    except VerificationError as failure:
        return [], failure.report
    return [path, *(path.with_name(file.name) for file in drafts[1:])], report


def _save(translation: _Translation, path: Path, metadata: Mapping[str, str], options: ExportOptions) -> list[Path]:
    graph, opset = translation.graph, translation.opset
    return save(graph, opset, path, metadata, external=options.external_data, annotate=options.annotate)


def _write_float32(
    translation: _Translation, draft: Path, metadata: Mapping[str, str], options: ExportOptions
) -> tuple[list[Path], Report | None]:
    files = _save(translation, draft, metadata, options)
    return files, _check(translation.model, draft, options.verification) if options.verify else None


def _write_reduced(
    translation: _Translation, draft: Path, metadata: Mapping[str, str], options: ExportOptions
) -> tuple[list[Path], Report | None]:
    """Verify the float32 export node by node, convert it, and measure what the conversion loses."""
    from mx2onnx.precision import baseline, conversion, measuring

    with baseline.open_baseline(**vars(translation), options=options.verification) as float32:
        report = _check(translation.model, float32.path, float32.verify_options) if options.verify else None
        if report is not None and report.problem is not None:
            return [], report
        reduced = conversion.reduce_precision(float32, options.precision)
        files = _save(replace(translation, graph=reduced.graph), draft, metadata, options)
        if report is None:
            for line in reduced.describe():
                logger.info("%s", line)
        else:
            reduced.add_to(report)
            measuring.measure_accuracy(replace(float32, batches=reduced.test_batches), draft, options.precision, report)
    return files, report


def verify_file(model: ModelOptions, path: Path, options: VerifyOptions) -> VerifyResult:
    """Check an ONNX file against its model, after applying the rewrites that it was exported with."""
    from mx2onnx.verification.onnx_file import OnnxFile
    from mx2onnx.verification.onnx_subject import add_hints

    load_installed_plugins()
    file = OnnxFile(path, options.seed)
    record, precision = file.metadata.get(REWRITES_KEY), file.metadata.get(PRECISION_KEY)
    interface = file.inputs if record is None and model.rewrites == Rewrites() else None
    with delay_fork, prepare_model(with_recorded_rewrites(model, record) if record else model, interface) as prepared:
        if record and precision in ("float16", "int8") and not options.outputs_only:
            report = _verify_reduced(prepared, file, precision, options)
        else:
            report = _check_file(prepared, file, options, _exported_again(prepared, file))
            if report.problem is not None:
                add_hints(report, prepared.source, file)
    return VerifyResult(source=prepared.source.file_names, changes=list(prepared.source.changes), verification=report)


def _verify_reduced(model: PreparedModel, file: OnnxFile, precision: str, options: VerifyOptions) -> Report:
    """Repeat and verify the float32 export, and measure the file against it."""
    from mx2onnx.precision import baseline, measuring

    translation = _Translation.of(model, opsets.chosen(file.opset), recorded_target(file.metadata))
    with baseline.open_baseline(**vars(translation), options=options) as float32:
        report = _check(model, float32.path, float32.verify_options)
        if report.problem is None:
            measuring.measure_accuracy(float32, file.path, precision, report)
    return report


def _exported_again(model: PreparedModel, file: OnnxFile) -> Graph | None:
    """A new export of the model, if it has exactly the file's nodes."""
    if not file.is_ours or file.model.producer_version != __version__:
        return None
    try:
        graph = convert(model.source, file.inputs, opsets.chosen(file.opset), recorded_target(file.metadata))
    except (Error, KeyError):  # this only shows that the file was made in another way
        return None
    nodes = [(node.op_type, ["" if x is None else x.name for x in node.inputs]) for node in graph.nodes]
    return graph if nodes == [(node.op_type, list(node.input)) for node in file.model.graph.node] else None


def _check(model: PreparedModel, path: Path, options: VerifyOptions) -> Report:
    from mx2onnx.verification.onnx_file import OnnxFile

    return _check_file(model, OnnxFile(path, options.seed), options)


def _check_file(model: PreparedModel, file: OnnxFile, options: VerifyOptions, exported: Graph | None = None) -> Report:
    from mx2onnx.verification.onnx_subject import EXPORT_CHECKS, OnnxSubject
    from mx2onnx.verification.verifier import Verification, verify

    subject = OnnxSubject(
        source=model.source,
        file=file,
        names=Names(model.source.graph).tensors,
        target=recorded_target(file.metadata),
        exported=exported or Graph(),
    )
    verification = Verification(
        source=model.source, inputs=model.inputs, subject=subject, options=options, further_checks=EXPORT_CHECKS
    )
    return replace(verify(verification), has_samples=options.samples is not None)


def import_file(path: Path, prefix: Path | None, keywords: ExportKeywords) -> ImportResult:
    """Convert an ONNX file to a checkpoint, which is written unless it fails verification."""
    from mx2onnx import importer
    from symbols.model import save_checkpoint

    options, prefix = verify_options(keywords), prefix or Path(path.stem)
    files = [Path(f"{prefix}-symbol.json"), Path(f"{prefix}-0000.params")]
    for file in files:
        reads = [path, *options.named_files]
        require_replaceable(file, IMPORTED_GRAPH, force=keywords.get("force", False), reads=reads, belongs_to=files[0])
    symbol, arg_params, aux_params = importer.import_model(path)
    model = replace(model_options(symbol, keywords), params=[arg_params, aux_params])
    report = _check_import(model, path, options) if keywords.get("verify", True) else None
    is_accepted = report is None or report.ok
    if is_accepted:
        save_checkpoint(prefix, 0, symbol, arg_params, aux_params)
    foreign = importer.foreign_operators(symbol)
    written = list(map(str, files)) if is_accepted else []
    return ImportResult(files=written, mxnet_can_load=not foreign, foreign_operators=foreign, verification=report)


def _check_import(model: ModelOptions, path: Path, options: VerifyOptions) -> Report:
    """Here the file is the original, so it is not run on unusual inputs, on which an ONNX loop might never end."""
    from mx2onnx.verification.onnx_file import OnnxFile
    from mx2onnx.verification.onnx_subject import OnnxSubject
    from mx2onnx.verification.verifier import Verification, verify

    file = OnnxFile(path, options.seed)
    produced = {name for node in file.model.graph.node for name in node.output}
    with open_model(model) as source:
        # The importer names a node after the ONNX tensor that it produces.
        steps = [node for node in source.graph.steps if len(node.outputs) == 1 and node.name in produced]
        subject = OnnxSubject(
            source=source,
            file=file,
            names={node.outputs[0]: node.name for node in steps},
            target=find_target(DEFAULT_TARGET),
            optimise=False,  # this checks the import, and not onnxruntime's optimiser, which crashes on some models
        )
        return verify(Verification(source=source, inputs=given_inputs(source, model), subject=subject, options=options))
