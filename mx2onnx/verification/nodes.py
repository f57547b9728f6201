"""Judging each node on the inputs that onnxruntime gave it, so that no error is carried on from the nodes before."""

from __future__ import annotations

import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from mx2onnx.exporter.source import Source
from mx2onnx.verification.distance import error, error_beyond_rounding, tolerance_for
from mx2onnx.verification.feeds import Feed
from mx2onnx.verification.report import Comparison, Report
from mx2onnx.verification.runtime import OnnxFile, Stepper
from symbols.core.dims import Array, Type
from symbols.core.graph import Node, Output
from symbols.core.registry import Operator
from symbols.runtime.reference import compute, evaluate

logger = logging.getLogger(__name__)

# Runtimes approximate exp, erf and their like to an absolute error, which tiny results would make look large.
_APPROXIMATION = 1e-6
_MOST_NAMED = 4


class Judge:
    """One run of a graph beside its ONNX file. Findings go into `report`."""

    def __init__(self, source: Source, feed: Feed, file: OnnxFile, names: Mapping[Output, str], report: Report) -> None:
        """`names` says what the file calls the graph's tensors."""
        self._graph, self._file, self._feed, self._report = source.graph, file, feed.arrays, report
        self._weights = {name: x for name, x in source.weights.items() if name not in feed.arrays}
        self._names = defaultdict(str, names)
        named = [*self._names.items(), *zip(source.graph.heads, file.output_names)]
        self._types = {name: feed.types[x] for x, name in named}
        self._own_errors: dict[Output, float] = {}
        self._unseen: dict[Node, list[Node]] = {}
        """For each node whose result the file does not have: it, and the like ones before it."""
        self._first_fault: Node | None = None
        self.saw_nan = False

    def judge_nodes(self, weight_faults: Mapping[Node, str]) -> list[Array]:
        """Returns the outputs, each computed from the last tensors that onnxruntime has before it."""
        stepper = Stepper(self._file, self._feed, self._types)
        positions = {node: position for position, node in enumerate(self._graph.steps)}

        def step(node: Node, op: Operator, operands: list[Array]) -> list[Array]:
            logger.debug("verifying", extra={"progress": (positions[node], len(positions))})
            want = compute(node, op, operands)
            got = [stepper.take(self._names[output]) for output in node.outputs]
            self._conclude(node, got, [self._compare_results(node, op, operands, got, want), weight_faults.get(node)])
            return [x if x is not None and (x.dtype, x.shape) == (y.dtype, y.shape) else y for x, y in zip(got, want)]

        outputs = evaluate(self._graph, {**self._weights, **self._feed}, step)
        for name, want in zip(self._file.output_names, outputs):
            got = stepper.take(name)  # still there if it repeats another, or is a bare variable
            if got is not None and self._report.ok and error(got, want) > tolerance_for([want]):
                self._report.problem = f"output {name!r} is off by {error(got, want):.2g}"
        return outputs

    def outputs_alone(self) -> list[Array]:
        """What the engine computes when left to itself."""
        logger.debug("comparing the outputs")
        return evaluate(self._graph, {**self._weights, **self._feed})

    def trace(self) -> list[Comparison]:
        """How the error grows from the first fault on, with each side left to itself."""
        stepper, rows = Stepper(self._file, self._feed, self._types), list[Comparison]()

        def step(node: Node, op: Operator, operands: list[Array]) -> list[Array]:
            results = compute(node, op, operands)
            for slot, output in enumerate(node.outputs):
                if (got := stepper.take(self._names[output])) is None:
                    continue
                if op.samples():
                    results[slot] = got if got.shape == results[slot].shape else results[slot]
                elif rows or node is self._first_fault:
                    errors = self._own_errors.get(output, math.inf), error(got, results[slot])
                    rows.append(Comparison(node.name, node.kind, self._names[output], *errors))
            return results

        evaluate(self._graph, {**self._weights, **self._feed}, step)
        return rows

    def _conclude(self, node: Node, got: Sequence[Array | None], problems: Sequence[str | None]) -> None:
        before = dict.fromkeys(each for source in node.operands for each in self._unseen.get(source.node, ()))
        if all(x is None for x in got):
            self._unseen[node] = [*before, node][-_MOST_NAMED:]
        if self._report.ok and (problem := "; ".join(filter(None, problems))):
            merged = f", which in the file includes {', '.join(map(str, before))}," if before else ""
            self._report.problem = f"{node}{merged} is the first to differ: {problem}"
            self._report.first_divergence, self._first_fault = node.name, node

    def _compare_results(
        self, node: Node, op: Operator, operands: list[Array], got: Sequence[Array | None], want: list[Array]
    ) -> str | None:
        has_weights = any(x.node.is_variable and x.node.name in self._weights for x in node.operands)
        floor = op.inner_rounding(*operands) + (0.0 if has_weights else _APPROXIMATION)
        tolerance, problem = tolerance_for([*operands, *want]), None
        for slot, (output, theirs, ours) in enumerate(zip(node.outputs, got, want)):
            if theirs is None:
                continue
            if (theirs.dtype, theirs.shape) != (ours.dtype, ours.shape):
                return f"onnxruntime gives {_described(theirs)}, where {_described(ours)} is right"
            if op.samples():
                self._report.note(f"{node} samples at random, so its values and the outputs' cannot be compared")
                continue
            self.saw_nan |= bool(np.isnan(ours).any())
            if self.saw_nan and any(np.isnan(x).any() for x in operands):
                # Whether a maximum or a ReLU passes NaN on is not defined.
                theirs = np.where(np.isnan(theirs) | np.isnan(ours), ours, theirs)
            distance = error(theirs, ours, floor)
            if distance > tolerance and self._report.ok:
                beyond_rounding = error_beyond_rounding(theirs, ours, floor, partial(_result, op, slot), operands)
                if beyond_rounding > tolerance:
                    problem = problem or f"its error is {distance:.2g}, where {tolerance:.0e} is allowed"
                else:
                    distance = beyond_rounding
            self._own_errors[output] = distance
            self._report.tensors_compared += 1
            self._report.max_node_error = max(self._report.max_node_error, distance)
        return problem


def _result(op: Operator, slot: int, *operands: Array) -> Array:
    return op.compute(*operands)[slot]


def _described(x: Array) -> str:
    return repr(Type(x.shape, x.dtype))
