"""Runs a float16 or int8 file beside the float32 one, and adds the accuracy that it loses to the report."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mx2onnx.ir.external_data import find_data_mismatch
from mx2onnx.precision.accuracy import AccuracyMeter
from mx2onnx.precision.baseline import Baseline
from mx2onnx.verification.evaluator import Runtime, RuntimeFailure
from mx2onnx.verification.onnx_file import OnnxFile
from mx2onnx.verification.outputs import ONNXRUNTIME, outputs_after
from mx2onnx.verification.record import file_hashes
from mx2onnx.verification.report import Accuracy, Report
from mx2onnx.verification.sessions import run_whole
from mx2onnx.verification.target_runtimes import target_runtimes
from symbols.core.errors import GraphError, listing
from symbols.core.registry import Operator
from symbols.ops.ordering import ArgSort, TopK

logger = logging.getLogger(__name__)

# By precision and kind of output. docs/serving.md has the losses of real models, which these leave room for. They are
# meant to catch a conversion that has broken the model, not to decide whether its accuracy is good enough.
DEFAULT_TOLERANCES = {
    "float16": {"values": 0.02, "integers": 0.05, "detections": 0.2},
    "int8": {"values": 0.3, "integers": 0.3, "detections": 0.5},
}
_BATCHES_AT_ONCE = 8  # bounds the memory that the outputs take


def measure_accuracy(baseline: Baseline, path: Path, precision: str, report: Report) -> None:
    """Complete the float32 file's report, so that it describes the file at `path`."""
    logger.debug("measuring the accuracy")
    file, float32 = OnnxFile(path), OnnxFile(baseline.path)
    if (file.inputs, file.output_names) != (float32.inputs, float32.output_names):
        raise GraphError(
            f"{path} has the outputs {listing(file.output_names)} and the inputs {' '.join(map(str, file.inputs))}, "
            "which differ from the model's; give the model and the --output names that it was exported from"
        )
    report.precision = precision
    report.hashes = file_hashes(baseline.source, file, baseline.options, is_fresh=False)
    if mismatch := find_data_mismatch(file.model, path):
        report.fail(mismatch)
        return
    if any(file.metadata.get(key, value) != value for key, value in float32.metadata.items()):
        report.doubt(f"{path} was exported from other files, and in {precision} a small difference cannot be seen")
    runtimes, notes = target_runtimes(file)
    report.notes += notes
    try:
        report.accuracy = list(_compare(baseline, file, float32, runtimes))
    except RuntimeFailure as failure:
        report.fail(str(failure))
    for each in report.accuracy:
        given = baseline.options.tolerance
        tolerance = DEFAULT_TOLERANCES[precision][each.kind] if given is None else given
        report.note(f"in {precision}, {each}")
        if each.loss > tolerance:
            report.fail(
                f"in {precision}, {each}; that loss of {each.loss:.2g} exceeds the tolerance of {tolerance:g}: "
                "give more typical inputs with --sample, or accept the loss with --tolerance"
            )
    if unmeasured := [name for name in file.output_names if all(x.output != name for x in report.accuracy)]:
        report.doubt(
            f"the accuracy of {listing(unmeasured)} in {precision} was not measured: the values are random, "
            "or the sample inputs gave no detections"
        )
    if baseline.options.samples is None:
        report.note(f"the accuracy in {precision} was measured on random inputs; give real ones with --sample")


def _compare(baseline: Baseline, file: OnnxFile, float32: OnnxFile, runtimes: Sequence[Runtime]) -> Iterator[Accuracy]:
    graph, others = baseline.source.graph, [load(file.path) for load in runtimes]
    kinds = outputs_after(graph, _sorts_rows), outputs_after(graph, lambda op: op.contains_random())
    meters = [AccuracyMeter(name, file.output_names, *kinds) for name in (ONNXRUNTIME, *(x.name for x in others))]
    for start in range(0, len(baseline.batches), _BATCHES_AT_ONCE):
        batches = baseline.batches[start : start + _BATCHES_AT_ONCE]
        wanted = run_whole(float32, batches, optimise=True)
        runs = [run_whole(file, batches, optimise=True)]
        runs += [[list(map(np.asarray, each.run(batch))) for batch in batches] for each in others]
        for meter, outputs in zip(meters, runs):
            for got, want in zip(outputs, wanted):
                meter.add(got, want)
    for meter in meters:
        yield from meter.results()


def _sorts_rows(op: Operator) -> bool:
    return op.selects_boxes or isinstance(op, TopK | ArgSort)
