"""A whole verification: choosing inputs, judging the nodes, and comparing the outputs."""

from __future__ import annotations

import contextlib
import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mx2onnx.exporter.inputs.spec import Input, describe_inputs, require_weights
from mx2onnx.exporter.model import ModelOptions, open_model
from mx2onnx.exporter.naming import Names
from mx2onnx.exporter.source import Source
from mx2onnx.exporter.support import require_support
from mx2onnx.verification.distance import error, tolerance_for
from mx2onnx.verification.evaluator import Evaluator, Runtime, RuntimeFailure
from mx2onnx.verification.feeds import Feed, make_feeds, read_samples
from mx2onnx.verification.nodes import Judge
from mx2onnx.verification.options import VerifyOptions
from mx2onnx.verification.report import OutputCheck, Report
from mx2onnx.verification.runtime import OnnxFile
from mx2onnx.verification.weights import weight_faults
from symbols.core.dims import Array
from symbols.core.errors import GraphError, require
from symbols.core.graph import Node, Output
from symbols.formats.atomic import PathLike

logger = logging.getLogger(__name__)

# The ONNX operators at which the last bit of an input can change the result altogether.
_DECIDING = re.compile(r"Arg.*|Cast|Ceil|Equal|Floor|Greater.*|Less.*|Mod|NonMax.*|.*Quant.*|.*Roi.*|Round|Sign|TopK")
_GROWTH_ALLOWED = 100


def verify(
    sym: Any,
    params: Any = None,
    onnx_file_path: PathLike = "model.onnx",
    inputs: Mapping[str, Any] | Sequence[Any] | PathLike | None = None,
    *,
    in_shapes: Any = None,
    outputs: Sequence[str] | None = None,
    seed: int = 0,
) -> Report:
    """Run an ONNX file in onnxruntime and its source in the eager engine, and report whether they agree.

    Args:
        sym: The source, as for `export_model`.
        params: Its weights, likewise.
        onnx_file_path: The file to check, whichever exporter wrote it.
        inputs: Arrays to run on: a dict by name, a list in graph order, or an .npz file. The others are drawn.
        in_shapes: The shapes at which to draw them, where the file lets axes vary.
        outputs: The inner tensors at which the graph was cut for the export.
        seed: For the drawn inputs.
    """
    with open_model(ModelOptions(model=sym, params=params, outputs=outputs)) as source:
        require_support(source.graph)
        return check(
            source, Path(onnx_file_path), describe_inputs(source, in_shapes), VerifyOptions(samples=inputs, seed=seed)
        )


def check(
    source: Source,
    path: Path,
    described: Sequence[Input],
    options: VerifyOptions,
    *,
    references: Sequence[Evaluator] = (),
    runtimes: Sequence[Runtime] = (),
    names: Mapping[Output, str] | None = None,
    is_fresh: bool = False,
    optimise: bool = True,
) -> Report:
    """`described` gives example shapes, and `samples` the user's own arrays.

    `names` says what the file calls the graph's tensors, if not what an export would.
    `is_fresh` says that the file has just been exported from this source.
    `optimise` runs the whole file as its users will, with onnxruntime's rewrites.
    """
    file = OnnxFile(path, optimise)
    _require_same_interface(source, file)
    names = _names_in(file, source, Names(source.graph).tensors if names is None else names)
    examples = {each.name: each.example or each.known_sizes for each in described}
    inputs = [replace(each, example=examples.get(each.name)) for each in file.inputs]
    given = read_samples(options.samples, source, inputs)
    faults = weight_faults(source, file, names, is_fresh)
    for positive in (False, True):
        report, feeds = Report(strict=options.strict), make_feeds(source, inputs, given, options.seed, positive)
        try:
            saw_nan = _compare(source, file, names, faults, feeds, report)
            pairs = [(Evaluator("onnxruntime", lambda x: file.run([x])[0]), each) for each in references]
            pairs += [(load(path), Evaluator("onnxruntime", lambda x: file.run([x])[0])) for load in runtimes]
            for runtime, reference in pairs:
                results = [zip(runtime.run(feed.arrays), reference.run(feed.arrays), strict=True) for feed in feeds]
                worst = max(error(got, want) for run in results for got, want in run)
                report.checks.append(OutputCheck(runtime.name, reference.name, worst))
                if worst > (options.tolerance or 1e-3):
                    report.fail(f"the outputs of {runtime.name} differ from those of {reference.name} by {worst:.2g}")
        except RuntimeFailure as failure:
            report.problem = report.problem or str(failure)
            break
        # A logarithm or a root of normal draws is NaN, which hides whatever follows it.
        if not saw_nan or len(given) == len(inputs):
            break
    if not report.ok and set(file.output_names) != set(heads := Names(source.graph).heads):
        report.note(f"the file's outputs are {file.output_names} and the graph's {heads}; if it was cut, add --output")
    return report


def _require_same_interface(source: Source, file: OnnxFile) -> None:
    theirs, variables = [each.name for each in file.inputs], {node.name for node in source.graph.variables}
    unknown = [name for name in theirs if name not in variables]
    lacking = [name for name in source.data_names if name not in theirs]
    remedy = "give the model and the --output names that it was exported from"
    require_weights(source, file.inputs)
    require(not unknown, f"{file.path} has the inputs {unknown}, which the graph has not; {remedy}")
    require(not lacking, f"{file.path} lacks the graph's inputs {lacking}; {remedy}")
    counts = len(file.output_names), len(source.graph.heads)
    require(counts[0] == counts[1], f"{file.path} has {counts[0]} outputs, and the graph {counts[1]}; {remedy}")


def _names_in(file: OnnxFile, source: Source, names: Mapping[Output, str]) -> dict[Output, str]:
    """Outputs go by their position whatever they are called, and so an inner tensor cannot have the name of one."""
    inner = {tensor: name for tensor, name in names.items() if name not in file.output_names}
    return inner | dict(reversed([*zip(source.graph.heads, file.output_names)]))


def _compare(
    source: Source,
    file: OnnxFile,
    names: Mapping[Output, str],
    faults: Mapping[Node, str],
    feeds: Sequence[Feed],
    report: Report,
) -> bool:
    """Fill in the report, and return whether any result was NaN."""
    report.input_shapes = [{name: x.shape for name, x in feed.arrays.items()} for feed in feeds]
    saw_nan = False
    logger.debug("running onnxruntime")
    for feed, outputs in zip(feeds, file.run([feed.arrays for feed in feeds])):
        judge = Judge(source, feed, file, names, report)
        stepwise = judge.judge_nodes(faults)
        if saw_nan := saw_nan or judge.saw_nan:
            report.note("some results are NaN on both sides, and say nothing; real inputs (--sample) check more")
        if any(node.op.samples() for node in source.graph.steps):
            report.max_error = math.nan
        else:
            _compare_outputs(file, outputs, stepwise, judge.outputs_alone(), report)
        if not report.ok:
            with contextlib.suppress(GraphError):  # once the sides differ, one may meet values that it cannot take
                report.trace = judge.trace()
            break
    return saw_nan


def _compare_outputs(
    file: OnnxFile, optimised: Sequence[Array], stepwise: Sequence[Array], alone: Sequence[Array], report: Report
) -> None:
    """Every node may be right and an output still differ: by rounding, or through an optimisation of the runtime's."""
    for name, got, plain, want in zip(file.output_names, optimised, stepwise, alone):
        distance, tolerance = error(got, want), tolerance_for([want])
        report.max_error = max(report.max_error, distance)
        if not report.ok or distance <= 10 * tolerance:
            continue
        can_flip = any(map(_DECIDING.fullmatch, file.op_types()))
        if got.dtype == want.dtype and (can_flip or distance <= _GROWTH_ALLOWED * max(error(plain, want), tolerance)):
            cause = "flips a near tie or grows" if can_flip else "grows"
            report.note(f"output {name!r} differs only because rounding {cause} on the way: every node agrees")
        else:
            report.problem = f"every node agrees, and yet output {name!r} of the whole file is off by {distance:.2g}"
