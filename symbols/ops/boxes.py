"""Bounding boxes, in the format `corner` (left, top, right, bottom) or `center` (x, y, width, height)."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from symbols.core.dims import Array, Shape, Type
from symbols.core.errors import require
from symbols.core.registry import Operator, operator
from symbols.ops.products import widened
from symbols.runtime import kernels

Format: TypeAlias = Literal["center", "corner"]

_SAMPLE_STEP = 23  # a prime, so that a sample does not always hit the same class or anchor


def convert(boxes: Array, source: Format, target: Format) -> Array:
    if source == target:
        return boxes
    a, b = boxes[..., :2], boxes[..., 2:]
    return np.concatenate([a - b / 2, a + b / 2] if target == "corner" else [(a + b) / 2, b - a], axis=-1)


def best(scores: Array, count: int) -> Array:
    """The indices of the `count` highest scores (all if `count` is not positive), best first. The sort is stable."""
    keys = -widened(scores)
    if not 0 < count < len(keys):
        return np.argsort(keys, kind="stable")
    contenders = np.flatnonzero(~(keys > np.partition(keys, count - 1)[count - 1]))
    return contenders[np.argsort(keys[contenders], kind="stable")[:count]]


@operator("_contrib_box_nms", "_contrib_box_non_maximum_suppression", "_npx_box_nms")
class BoxNMS(Operator):
    """Non-maximum suppression: sorts rows by score, drops those that overlap a better one, and pads with -1.

    A negative `overlap_thresh` cannot be exported.
    """

    floats_only = True
    selects_boxes = True

    overlap_thresh: float = 0.5
    valid_thresh: float = 0
    topk: int = -1
    coord_start: int = 2
    score_index: int = 1
    id_index: int = -1
    background_id: int = -1
    force_suppress: bool = False
    in_format: Format = "corner"
    out_format: Format = "corner"

    def output_names(self) -> list[str]:
        return ["output0"]  # numbered, because MXNet has a second, hidden output

    @property
    def is_by_class(self) -> bool:
        return self.id_index >= 0 and not self.force_suppress

    def _columns(self) -> list[int]:
        ids = [self.id_index] if self.id_index >= 0 else []
        return [*ids, self.score_index, *range(self.coord_start, self.coord_start + 4)]

    def validate(self) -> None:
        columns = self._columns()
        require(min(columns) >= 0, "coord_start and score_index cannot be negative")
        require(
            len(set(columns)) == len(columns), "id_index, score_index and the coordinates must use different columns"
        )

    def infer(self, data: Type) -> Shape:
        require(data.ndim >= 2, "data must have at least two axes")
        width, last = data.shape[-1], max(self._columns())
        require(
            not isinstance(width, int) or last < width,
            f"the attributes refer to column {last}, but data has only {width} columns",
        )
        return data.shape

    def run(self, data: Array) -> Array:
        if self.topk == 0:
            return data
        out = np.empty(data.shape, data.dtype)
        self.suppress_into(out, data)
        return out

    def suppress_into(self, out: Array, data: Array) -> None:
        out.fill(-1)
        for image in np.ndindex(data.shape[:-2]):
            kept = self._suppress(self._best_rows(data[image]))
            out[image][: len(kept)] = kept

    def _best_rows(self, rows: Array) -> Array:
        """Return a copy of the `topk` best valid rows, best first."""
        scores = rows[:, self.score_index]
        # If a sample already has `topk` valid rows, no row with a lower score than these needs to be sorted.
        sample = self._best_rows(rows[::_SAMPLE_STEP]) if 0 < self.topk < len(rows) // _SAMPLE_STEP else rows[:0]
        if 0 < self.topk == len(sample):
            candidates = np.flatnonzero(scores >= sample[-1, self.score_index])
        else:
            candidates = np.flatnonzero(scores > self.valid_thresh)
        if self.id_index >= 0:
            candidates = candidates[rows[candidates, self.id_index] != self.background_id]
        return rows[candidates[best(scores[candidates], self.topk)]]

    def _suppress(self, rows: Array) -> Array:
        box = slice(self.coord_start, self.coord_start + 4)
        corners = convert(widened(rows[:, box]), self.in_format, "corner")
        classes = rows[:, self.id_index] if self.is_by_class else None
        rows = rows[kernels.boxes.survivors(corners, self.overlap_thresh, classes)]
        # MXNet treats a box whose first coordinate is negative as padding, and does not convert its format.
        boxes = rows[:, box]
        rows[:, box] = np.where(boxes[:, :1] < 0, boxes, convert(boxes, self.in_format, self.out_format))
        return rows


@operator("_contrib_box_iou", "_npx_box_iou")
class BoxIoU(Operator):
    """The intersection over union of each box of `lhs` with each box of `rhs`."""

    floats_only = True

    format: Format = "corner"

    def infer(self, lhs: Type, rhs: Type) -> Shape:
        require(min(lhs.ndim, rhs.ndim) >= 2, "both inputs need at least two axes")
        return lhs.expect(*lhs.shape[:-1], 4)[:-1] + rhs.expect(*rhs.shape[:-1], 4)[:-1]

    def run(self, lhs: Array, rhs: Array) -> Array:
        a, b = (convert(widened(each), self.format, "corner") for each in (lhs, rhs))
        a = a.reshape(*a.shape[:-1], *[1] * (b.ndim - 1), 4)
        shared = _area(np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:]))
        union = _area(a[..., :2], a[..., 2:]) + _area(b[..., :2], b[..., 2:]) - shared
        return np.where(shared > 0, shared / union, 0)


def _area(low: Array, high: Array) -> Array:
    sides = np.maximum(high - low, 0)
    return sides[..., 0] * sides[..., 1]


@operator("_contrib_box_decode", "_npx_box_decode")
class BoxDecode(Operator):
    """Moves and scales anchors, which are in `format`, by predicted offsets, and returns corners."""

    floats_only = True

    std0: float = 1
    std1: float = 1
    std2: float = 1
    std3: float = 1
    clip: float = -1
    format: Format = "center"

    def infer(self, data: Type, anchors: Type) -> Shape:
        anchors.expect(1, data.expect(None, None, 4)[1], 4)
        return data.shape

    def run(self, data: Array, anchors: Array) -> Array:
        # Moving the coordinates to the first axis makes NumPy's inner loops long, which is faster.
        offsets, boxes = (
            np.ascontiguousarray(np.moveaxis(each, 2, 0))
            for each in (widened(data), convert(widened(anchors), self.format, "center"))
        )
        offsets = offsets * np.array([self.std0, self.std1, self.std2, self.std3], offsets.dtype)[:, None, None]
        centre = offsets[:2] * boxes[2:] + boxes[:2]
        half = np.exp(np.minimum(offsets[2:], self.clip) if self.clip > 0 else offsets[2:]) * boxes[2:] / 2
        return np.stack([*(centre - half), *(centre + half)], axis=2)
