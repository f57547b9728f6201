"""What a verification compares, and the order of its main steps: weights, nodes and outputs, and other references."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from mx2onnx.distance import NODE_TOLERANCE
from mx2onnx.ir.evaluator import Evaluator, RuntimeFailure
from mx2onnx.source.inputs.spec import Input, with_examples_from
from mx2onnx.source.model import Source
from mx2onnx.source.samples import read_expected, read_samples
from mx2onnx.verification.attempt import Attempt, Recording
from mx2onnx.verification.feeds import Feed, make_feeds, with_mask
from mx2onnx.verification.nodes import NodeSettings
from mx2onnx.verification.options import VerifyOptions
from mx2onnx.verification.real_mxnet import run_in_mxnet
from mx2onnx.verification.report import Report
from mx2onnx.verification.subject import Subject
from mx2onnx.verification.weights import find_invalid_weights
from symbols.core.dims import FLOAT16, Array
from symbols.core.errors import GraphError, listing, require
from symbols.core.graph import Node

SubjectT = TypeVar("SubjectT", bound=Subject)


@dataclass(frozen=True, kw_only=True)
class Verification(Generic[SubjectT]):
    """What to compare.

    Attributes:
        source: The model.
        inputs: Its inputs. Their shapes say at which sizes to run, where the subject has dynamic axes.
        subject: The converted model.
        options: The user's settings.
        further_checks: What to do after the main attempt. Each check adds its findings to that attempt's report.
    """

    source: Source
    inputs: Sequence[Input]
    subject: SubjectT
    options: VerifyOptions
    further_checks: Sequence[Callable[[Verification[SubjectT], Attempt], None]] = ()

    def main_attempt(self, background: Executor) -> Attempt:
        """Compare on the user's samples, or on random inputs."""
        inputs = self._subject_inputs()
        samples = read_samples(self.options.samples, self.source, inputs) or [{}]

        def feeds(positive: bool) -> list[list[Feed]]:
            return [make_feeds(self.source, inputs, batch, self.options.seed, positive) for batch in samples]

        normal = feeds(positive=False)
        expected = self._expected_outputs(samples, normal)
        if all(len(batch) == len(inputs) for batch in samples):
            attempt = self.attempt(_joined(normal), background)
        else:
            attempt = self._best_attempt(_joined(normal), lambda: _joined(feeds(positive=True)), background)
        self.check_others(attempt, expected)
        return attempt

    def _subject_inputs(self) -> list[Input]:
        inputs = with_examples_from(self.inputs, self.subject.inputs)
        # A float16 copy may take float16 where the original takes float32.
        return [replace(x, dtype=None) if self.options.outputs_only and x.dtype == FLOAT16 else x for x in inputs]

    def _expected_outputs(self, samples: Sequence[Mapping[str, Array]], feeds: Sequence[list[Feed]]) -> list[Recording]:
        if self.options.expect is None:
            return []
        if missing := [spec.name for spec in self.subject.inputs if any(spec.name not in batch for batch in samples)]:
            raise GraphError(f"the sample inputs lack {listing(missing)}; with --expect, give a value for every input")
        batches = read_expected(self.options.expect, self.source, self.subject.output_names)
        require(
            len(batches) == len(samples),
            f"there are {len(batches)} batches of expected outputs for {len(samples)} of inputs; give one for each",
        )
        runs: list[Sequence[Array | None]] = []
        for outputs, count in zip(batches, map(len, feeds)):
            runs += zip(*([x] * count if x is None or not x.ndim else np.array_split(x, count) for x in outputs))
        return [Recording("the expected outputs", runs)]

    def _best_attempt(self, normal: list[Feed], positive: Callable[[], list[Feed]], background: Executor) -> Attempt:
        """Try positive inputs too if normal noise gives NaN, which hides what follows it, or breaks a constraint."""
        first = None
        with contextlib.suppress(GraphError):
            first = self.attempt(normal, background)
        if first and (not first.saw_nan or first.report.problem is not None or self._invalid_weights):
            return first
        try:
            second = self.attempt(with_mask(self.source, positive()), background)
        except GraphError as error:
            if first:
                return first
            raise GraphError(
                f"cannot verify the model on random inputs; give real ones with --sample\n{error}"
            ) from None
        return first if first and not first.report.doubts and second.report.status == "inconclusive" else second

    def attempt(self, feeds: Sequence[Feed], background: Executor) -> Attempt:
        """Compare the subject with the reference engine."""
        whole = background.submit(self.subject.run_whole, [feed.arrays for feed in feeds])
        report = Report(doubts=list(self._invalid_weights))
        attempt = Attempt(
            source=self.source,
            subject=self.subject,
            feeds=feeds,
            settings=self._node_settings(),
            tolerance=self.options.tolerance,
            report=report,
        )
        try:
            attempt.check_feeds(whole)
        except RuntimeFailure as failure:
            report.fail(str(failure))
        except GraphError:
            if report.problem is None:
                raise  # after a failure, though, the engine may be given values that it cannot take
        for node, problem in self._wrong_weights.items():
            report.fail(f"{node} differs: {problem}")
        if report.outputs_only and not self.options.outputs_only:
            report.note("the file's inner tensors do not have the graph's names, so only the outputs were compared")
        return attempt

    @contextlib.contextmanager
    def open_runtimes(self) -> Iterator[list[Evaluator]]:
        """Load the whole converted model in each runtime that it is checked in."""
        others = self.subject.other_runtimes()
        with self.subject.open_whole() as main:
            yield [main, *others]

    def _node_settings(self) -> NodeSettings | None:
        """`None` if only the outputs are compared."""
        if self.options.outputs_only or not self.subject.has_inner_tensors():
            return None
        return NodeSettings(
            runtime=self.subject.runtime, tolerance=self._node_tolerance, weight_problems=self._wrong_weights
        )

    @property
    def _node_tolerance(self) -> float:
        return max(NODE_TOLERANCE, self.options.tolerance or 0)

    @cached_property
    def _invalid_weights(self) -> list[str]:
        return find_invalid_weights(self.source)

    @cached_property
    def _wrong_weights(self) -> dict[Node, str]:
        return {} if self.options.outputs_only else self.subject.wrong_weights(self._node_tolerance)

    def check_others(self, attempt: Attempt, expected: Sequence[Recording] = ()) -> None:
        """Unless the attempt has failed, compare with the further references, and run the further runtimes."""
        feeds, report = [feed.arrays for feed in attempt.feeds], attempt.report
        if report.problem is not None:
            return
        recordings = [*expected, *(Recording(name, list(map(run, feeds))) for name, run in self.source.references)]
        if self.options.mxnet is not None:
            recordings.append(run_in_mxnet(self.options.mxnet, self.source, feeds))
        for recording in recordings:
            attempt.check_reference(recording)
        try:
            for runtime in self.subject.other_runtimes():
                recordings.append(Recording(runtime.name, list(map(runtime.run, feeds)), runtime.version))
                attempt.check_runtime(recordings[-1])
        except RuntimeFailure as failure:
            report.fail(str(failure))
        report.versions = {recording.name.lower(): recording.version for recording in recordings if recording.version}


def check_edge_cases(verification: Verification[SubjectT], attempt: Attempt) -> None:
    attempt.check_edge_cases()


def _joined(groups: Sequence[list[Feed]]) -> list[Feed]:
    return [feed for group in groups for feed in group]


@contextlib.contextmanager
def background_thread() -> Iterator[Executor]:
    """A thread that has ended when the context does, so that the process can fork."""
    executor = ThreadPoolExecutor(1, "mx2onnx-verify")
    try:
        try:
            executor.submit(int)
        except RuntimeError:
            raise MemoryError("no thread could be started for the verification") from None
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)
