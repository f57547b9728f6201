"""The anchors and the detections of single-shot detectors."""

from __future__ import annotations

import numpy as np

from symbols.core.attrs import Floats
from symbols.core.dims import FLOAT32, Array, Shape, Type
from symbols.core.errors import require
from symbols.core.registry import Operator, operator
from symbols.ops.boxes import BoxDecode, best
from symbols.ops.products import widened
from symbols.runtime import kernels


@operator("_contrib_MultiBoxPrior", "_npx_multibox_prior", "MultiBoxPrior")
class MultiBoxPrior(Operator):
    """Anchors around each pixel, relative to the image size: each size at the first ratio, then the other ratios."""

    floats_only = True

    sizes: Floats = (1,)
    ratios: Floats = (1,)
    clip: bool = False
    steps: Floats = (-1, -1)
    offsets: Floats = (0.5, 0.5)

    def validate(self) -> None:
        require(
            self.sizes and self.ratios and min(self.ratios) > 0,
            "sizes and ratios must not be empty, and ratios must be positive",
        )
        require(len(self.steps) == len(self.offsets) == 2, "steps and offsets must each have two values, y and x")
        require(self.steps[0] * self.steps[1] >= 0, "steps must be given for both axes, or for neither")

    @property
    def has_steps(self) -> bool:
        return min(self.steps) > 0

    def corner_offsets(self) -> Array:
        """The corners (A, 4) of a pixel's anchors, relative to their centre, in a square image."""
        sizes = np.array([*self.sizes, *self.sizes[:1] * (len(self.ratios) - 1)])
        roots = np.sqrt([*self.ratios[:1] * len(self.sizes), *self.ratios[1:]])
        half = np.stack([sizes * roots, sizes / roots], axis=1) / 2
        return np.hstack([-half, half]).astype(FLOAT32)

    def infer(self, data: Type) -> Shape:
        require(data.ndim >= 4, "data must have the axes (N, C, H, W)")
        require(0 not in data.shape[2:4], "the image is empty")
        return 1, data.shape[2] * data.shape[3] * (len(self.sizes) + len(self.ratios) - 1), 4

    def run(self, data: Array) -> Array:
        height, width = data.shape[2:4]
        steps = np.array(self.steps if self.has_steps else (1 / height, 1 / width), FLOAT32)
        centres = (np.indices((height, width), FLOAT32).reshape(2, -1).T + np.array(self.offsets, FLOAT32)) * steps
        boxes = centres[:, None, [1, 0, 1, 0]] + self.corner_offsets() * np.array([height / width, 1] * 2, FLOAT32)
        return (boxes.clip(0, 1) if self.clip else boxes).reshape(1, -1, 4)


@operator("_contrib_MultiBoxDetection", "_npx_multibox_detection", "MultiBoxDetection")
class MultiBoxDetection(Operator):
    """Detections as rows of (class, score, corners), best first. A suppressed detection has class -1.

    Class 0 of `cls_prob` is the background, whatever `background_id` says, as in MXNet.
    """

    floats_only = True
    selects_boxes = True

    clip: bool = True
    threshold: float = 0.01
    background_id: int = 0
    nms_threshold: float = 0.5
    force_suppress: bool = False
    variances: Floats = (0.1, 0.1, 0.2, 0.2)
    nms_topk: int = -1

    def validate(self) -> None:
        require(len(self.variances) == 4, "variances must have four values")

    @property
    def decoder(self) -> BoxDecode:
        x, y, width, height = self.variances
        return BoxDecode(std0=x, std1=y, std2=width, std3=height, format="corner")

    @property
    def least_score(self) -> float:
        """A score of -1 marks padding, whatever the threshold."""
        return max(self.threshold, float(np.nextafter(np.float32(-1), np.float32(0))))

    @property
    def allowed_overlap(self) -> float | None:
        """The largest overlap that is kept, which is just below `nms_threshold`. None if suppression is disabled."""
        return (
            float(np.nextafter(np.float32(self.nms_threshold), np.float32(0))) if 0 < self.nms_threshold <= 1 else None
        )

    def infer(self, cls_prob: Type, loc_pred: Type, anchor: Type) -> Shape:
        batch, classes, count = cls_prob.expect(None, None, anchor.expect(1, None, 4)[1])
        require(classes not in (0, 1), "cls_prob needs a class besides the background")
        loc_pred.expect(batch, count * 4)
        return batch, count, 6

    def run(self, cls_prob: Array, loc_pred: Array, anchor: Array) -> Array:
        batch, _, count = cls_prob.shape
        boxes = self.decoder.run(loc_pred.reshape(batch, count, 4), anchor)
        out = np.full((batch, count, 6), -1, boxes.dtype)
        for scores, corners, target in zip(widened(cls_prob[:, 1:]), boxes.clip(0, 1) if self.clip else boxes, out):
            rows = np.column_stack([scores.argmax(axis=0).astype(out.dtype), scores.max(axis=0), corners])
            rows = rows[rows[:, 1] >= self.least_score]
            if self.allowed_overlap is not None:
                # The best rows overwrite the first ones, and MXNet leaves the others where they are.
                top = rows[best(rows[:, 1], self.nms_topk)]
                classes = None if self.force_suppress else top[:, 0]
                kept = kernels.boxes.survivors(top[:, 2:], self.allowed_overlap, classes)
                rows[: len(top)] = top
                rows[:, 0] = -1
                rows[kept, 0] = top[kept, 0]
            target[: len(rows)] = rows
        return out
