"""Measures how much a float16 or int8 model's outputs differ from the float32 ones, in terms that fit each output."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from mx2onnx.verification.detections import group_tables, match_rows
from mx2onnx.verification.report import Accuracy
from symbols.core.dims import Array

# A detection counts as found again if its class, score and box are all within this relative error.
_DETECTION_TOLERANCE = 0.05


@dataclass
class _Share:
    changed: float = 0
    count: int = 0

    def add(self, changed: Array) -> None:
        self.changed += float(changed.sum())
        self.count += changed.size

    @property
    def agreement(self) -> float | None:
        return 1 - self.changed / self.count if self.count else None


@dataclass
class _Totals:
    """One output's sums over all batches. `got` is the reduced model's output, and `want` the float32 one."""

    got_squares: float = 0
    want_squares: float = 0
    products: float = 0
    error_squares: float = 0
    has_fractions: bool = False
    elements: _Share = field(default_factory=_Share)
    classes: _Share = field(default_factory=_Share)
    detections: _Share = field(default_factory=_Share)


class AccuracyMeter:
    """Accumulates the differences batch by batch, so that the outputs need not be kept."""

    def __init__(
        self, runtime: str, names: Sequence[str], sorted_outputs: Collection[int], random_outputs: Collection[int]
    ) -> None:
        """`sorted_outputs` are the positions of the outputs, such as detections, whose rows can change places."""
        self._runtime, self._names, self._sorted = runtime, names, sorted_outputs
        self._totals = {position: _Totals() for position in range(len(names)) if position not in random_outputs}

    def add(self, got: Sequence[Array], want: Sequence[Array]) -> None:
        comparable = [position for position in self._totals if got[position].shape == want[position].shape]
        tables = group_tables({position: want[position] for position in comparable if position in self._sorted})
        for layout, table in tables.items():
            ours, theirs = ([side[position] for position in table] for side in (got, want))
            if all(_is_padding(x, layout) for x in (*ours, *theirs)):
                comparable = [position for position in comparable if position not in table]
                continue
            unmatched = match_rows(ours, theirs, layout, _DETECTION_TOLERANCE).unmatched
            for position in table:
                self._totals[position].detections.add(np.full(layout[0], unmatched))
        for position, totals in self._totals.items():
            if got[position].shape != want[position].shape:
                totals.error_squares, totals.has_fractions = math.inf, True
            elif position in comparable:
                _add_values(totals, got[position], want[position])

    def results(self) -> list[Accuracy]:
        """The figures of each output that had something to compare."""
        measured = {position: totals for position, totals in self._totals.items() if totals != _Totals()}
        return [_summarise(self._runtime, self._names[position], totals) for position, totals in measured.items()]


def _is_padding(x: Array, layout: tuple[int, int]) -> bool:
    """Whether a detector found nothing, so that all its rows are the same."""
    rows = x.reshape(math.prod(layout), -1)
    return len(rows) > 1 and bool((rows == rows[0]).all())


def _add_values(totals: _Totals, got: Array, want: Array) -> None:
    # Values that are not finite on both sides, such as masked logits, say nothing about precision.
    usable = ~((got == want) & np.isinf(want)) & ~(np.isnan(got) & np.isnan(want))
    ours, theirs = got[usable].astype(float), want[usable].astype(float)
    with np.errstate(all="ignore"):
        totals.got_squares += ours @ ours
        totals.want_squares += theirs @ theirs
        totals.products += ours @ theirs
        totals.error_squares += np.square(ours - theirs).sum()
    totals.has_fractions |= bool((theirs != theirs.round()).any() or (ours != ours.round()).any())
    totals.elements.add(ours != theirs)
    if (axis := _class_axis(want)) is not None:
        totals.classes.add(got.argmax(axis) != want.argmax(axis))


def _class_axis(x: Array) -> int | None:
    """The axis along which the values are probabilities. Any matrix may hold a classifier's raw scores, too."""
    for axis in (-1, 1):
        if x.ndim > 1 and x.shape[axis] > 1 and (x.ndim == 2 or np.allclose(x.sum(axis), 1, atol=1e-3)):
            return axis
    return None


def _summarise(runtime: str, name: str, totals: _Totals) -> Accuracy:
    if (agreement := totals.detections.agreement) is not None:
        return Accuracy(runtime, name, "detections", 1 - agreement, agreement=agreement)
    if (agreement := totals.elements.agreement) is not None and not totals.has_fractions:
        return Accuracy(runtime, name, "integers", 1 - agreement, agreement=agreement)
    with np.errstate(all="ignore"):
        loss = np.sqrt(np.divide(totals.error_squares, totals.want_squares)) if totals.error_squares else 0
        cosine = np.divide(totals.products, np.sqrt(totals.got_squares * totals.want_squares))
    loss = math.inf if np.isnan(loss) else float(loss)
    return Accuracy(runtime, name, "values", loss, cosine_similarity=float(cosine), agreement=totals.classes.agreement)
