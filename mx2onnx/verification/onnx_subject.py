"""An ONNX file as the subject of a verification, and the checks that only such a file needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from mx2onnx.exporter.targets import CAVEATS_KEY
from mx2onnx.ir.evaluator import Evaluator
from mx2onnx.ir.external_data import find_data_mismatch
from mx2onnx.ir.graph import Graph
from mx2onnx.ir.target import Target
from mx2onnx.source.model import Source
from mx2onnx.source.naming import Names
from mx2onnx.verification import sessions
from mx2onnx.verification.attempt import Attempt
from mx2onnx.verification.boundaries import check_boundaries
from mx2onnx.verification.feeds import Feed
from mx2onnx.verification.onnx_file import OnnxFile
from mx2onnx.verification.onnx_run import OnnxRun
from mx2onnx.verification.procedure import Verification, background_thread, check_edge_cases
from mx2onnx.verification.report import Report
from mx2onnx.verification.subject import Subject
from mx2onnx.verification.weights import find_wrong_weights
from symbols.core.dims import Array
from symbols.core.errors import GraphError, listing
from symbols.core.graph import Node, Output


@dataclass(kw_only=True)
class OnnxSubject(Subject):
    """An ONNX file beside the model that it should compute.

    Attributes:
        source: The model.
        file: The file under test.
        names: The file's names for the graph's tensors.
        target: The runtime that the file is for.
        exported: A new export of the model, which has the right values of the weights that an export derives.
        optimise: Whether to run the whole file with onnxruntime's optimiser, as its users will.
    """

    runtime = "onnxruntime"
    libraries = ("onnx", "onnxruntime")
    right_in_parts = "the file is right without onnxruntime's optimiser and wrong with it"

    source: Source
    file: OnnxFile
    names: Mapping[Output, str]
    target: Target
    exported: Graph = field(default_factory=Graph)
    optimise: bool = True

    def __post_init__(self) -> None:
        self.inputs, self.output_names, self.files = self.file.inputs, self.file.output_names, self.file.files
        _require_same_interface(self.source, self.file)
        # Outputs are paired by position, whatever their names. So no inner tensor can have the name of an output.
        inner = {tensor: name for tensor, name in self.names.items() if name not in self.output_names}
        self.names = inner | dict(reversed([*zip(self.source.graph.heads, self.output_names)]))

    def run_whole(self, feeds: Sequence[Mapping[str, Array]]) -> list[list[Array]]:
        return sessions.run_whole(self.file, feeds, self.optimise)

    def open_whole(self) -> AbstractContextManager[Evaluator]:
        return sessions.open_whole(self.file, self.optimise)

    def inner_run(self, feed: Feed, is_realistic: bool = True) -> OnnxRun:
        return OnnxRun(
            graph=self.source.graph,
            arrays={**self.source.weights, **feed.arrays},
            types=feed.types,
            file=self.file,
            onnx_nodes=self.file.model.graph.node,
            onnx_inputs=feed.arrays,
            names=self.names,
            is_realistic=is_realistic,
        )

    def wrong_weights(self, tolerance: float) -> dict[Node, str]:
        return find_wrong_weights(self.source, self.file, self.names, self.exported, tolerance)

    def has_inner_tensors(self) -> bool:
        """Another tool may have renamed them all."""
        inner = {name for x, name in self.names.items() if not x.node.is_variable} - set(self.output_names)
        produced = {name for node in self.file.model.graph.node for name in node.output}
        return self.file.is_ours or not inner or not inner.isdisjoint(produced)

    def uses_float16(self) -> bool:
        return self.file.uses_float16()

    def find_defect(self) -> str | None:
        return find_data_mismatch(self.file.model, self.file.path)

    def other_runtimes(self) -> list[Evaluator]:
        return [runtime.load(self.file.path) for runtime in self.target.installed_runtimes]

    def add_remarks(self, report: Report) -> None:
        add_target_remarks(report, self.target, self.file)


def _check_seeds(verification: Verification[OnnxSubject], attempt: Attempt) -> None:
    if shared_seed := verification.subject.file.find_shared_seed():
        attempt.report.fail(shared_seed)


def _check_float16_copy(verification: Verification[OnnxSubject], attempt: Attempt) -> None:
    """A float16 file from another tool must also be right in float16 arithmetic, on real inputs."""
    subject, options, report = verification.subject, verification.options, attempt.report
    if not (options.outputs_only and report.problem is None and subject.uses_float16()):
        return
    rounding = replace(subject, file=subject.file.with_float16_rounding(), optimise=False)
    with background_thread() as background:
        rounded = replace(verification, subject=rounding).attempt(attempt.feeds, background)
    if rounded.report.problem is not None:
        report.fail(f"in float16 arithmetic, {rounded.report.problem}")
    if options.samples is None:
        report.mark_inconclusive(
            "random inputs do not show the range of real values in float16; give some with --sample"
        )


EXPORT_CHECKS = (_check_seeds, check_edge_cases, _check_float16_copy, check_boundaries)
"""The further checks for a file that was made from the model."""


def add_target_remarks(report: Report, target: Target, file: OnnxFile) -> None:
    """Say whether the file was run in its target runtime, and what that runtime is known to compute differently."""
    if target.installed_runtimes:
        report.note(f"the file was run in {target.name} as well as in onnxruntime")
    elif target.name != OnnxSubject.runtime:
        report.untested_runtime = target.name
        remark = f"; to do that too, pip install {target.runtime.package}" if target.runtime else ""
        report.note(f"the file was not run in {target.name}{remark or ', but keeps to its documented limits'}")
        for caveat in file.metadata.get(CAVEATS_KEY, "").splitlines():
            report.mark_inconclusive(caveat)


def _require_same_interface(source: Source, file: OnnxFile) -> None:
    file_inputs, variables = [spec.name for spec in file.inputs], {node.name for node in source.graph.variables}
    if unknown := [name for name in file_inputs if name not in variables]:
        problem = f"has the inputs {unknown}, which the graph does not have"
    elif missing := [name for name in source.data_names if name not in file_inputs]:
        problem = f"lacks the graph's inputs {missing}"
    elif len(file.output_names) != len(source.graph.heads):
        problem = f"has {len(file.output_names)} outputs, but the graph has {len(source.graph.heads)}"
    else:
        return
    raise GraphError(f"{file.path} {problem}; give the model and the --output names that it was exported from")


def add_hints(report: Report, source: Source, file: OnnxFile) -> None:
    """Point out flags whose absence would explain a failure."""
    heads = Names(source.graph).heads
    if set(file.output_names) != set(heads):
        report.note(
            f"the file's outputs are {listing(file.output_names)} and the graph's are {listing(heads)}; "
            "if the graph was cut for the export, give the same --output"
        )
    if file.uses_float16() or file.is_quantised():
        report.note("for a float16 or int8 copy of a float32 model, use --outputs-only and choose a --tolerance")
