"""Region proposals. Box coordinates are inclusive pixel indices, so the width of a box is `right - left + 1`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from symbols.core.attrs import Floats
from symbols.core.dims import FLOAT32, Array, Shape, Type
from symbols.core.errors import require
from symbols.core.registry import Operator, operator, variant
from symbols.ops.boxes import best
from symbols.ops.products import widened
from symbols.runtime import kernels


@operator("_contrib_MultiProposal")
class MultiProposal(Operator):
    """The best regions of each image, as rows of (image, corners). If there are too few, they are repeated.

    A row of `im_info` is an image's height, width and scale. A negative `threshold` cannot be exported.
    """

    floats_only = True
    selects_boxes = True
    drops_rejected: ClassVar[bool] = False
    """Whether boxes that are too small or in the padding are left out, and not just ranked last."""

    rpn_pre_nms_top_n: int = 6000
    rpn_post_nms_top_n: int = 300
    threshold: float = 0.7
    rpn_min_size: int = 16
    scales: Floats = (4, 8, 16, 32)
    ratios: Floats = (0.5, 1, 2)
    feature_stride: int = 16
    output_score: bool = False
    iou_loss: bool = False

    def validate(self) -> None:
        require(
            self.scales and self.ratios and min(self.ratios) > 0,
            "scales and ratios must not be empty, and ratios must be positive",
        )
        require(
            min(self.rpn_post_nms_top_n, self.feature_stride) > 0,
            "rpn_post_nms_top_n and feature_stride must be positive",
        )

    def output_count(self) -> int:
        return 2 if self.output_score else 1

    def output_names(self) -> Sequence[str]:
        return ["output", "score"][: self.output_count()]

    def base_sizes(self) -> Array:
        """For each ratio, the width and height in whole pixels of a box with about the area of one stride squared."""
        ratios = np.array(self.ratios, FLOAT32)
        widths = np.floor(np.sqrt(np.floor(self.feature_stride**2 / ratios)) + 0.5)
        return np.stack([widths, np.floor(widths * ratios + 0.5)], axis=1)

    def anchors(self) -> Array:
        """The corners (A, 4) of the first pixel's anchors: each scale of the first ratio, then of the next."""
        sizes = self.base_sizes()[:, None] * np.array(self.scales, FLOAT32)[:, None]
        half_sizes = (sizes.reshape(-1, 2) - 1) / 2
        return np.hstack([-half_sizes, half_sizes]) + (self.feature_stride - 1) / 2

    def infer(self, cls_prob: Type, bbox_pred: Type, im_info: Type) -> list[Shape]:
        anchors = len(self.scales) * len(self.ratios)
        batch, _, height, width = cls_prob.expect(None, 2 * anchors, None, None)
        require(0 not in (height, width), "the feature map is empty")
        bbox_pred.expect(batch, 4 * anchors, height, width)
        im_info.expect(batch, 3)
        return [(batch * self.rpn_post_nms_top_n, columns) for columns in (5, 1)[: self.output_count()]]

    def run(self, cls_prob: Array, bbox_pred: Array, im_info: Array) -> list[Array]:
        count = self.rpn_post_nms_top_n
        out = np.empty((len(cls_prob), count, 6), widened(im_info).dtype)
        for image, inputs in enumerate(zip(*map(widened, (cls_prob, bbox_pred, im_info)))):
            boxes, scores = self._candidates(*inputs)
            top = best(scores, self.rpn_pre_nms_top_n)
            kept = top[
                kernels.boxes.survivors(boxes[top] + np.array([0, 0, 1, 1], FLOAT32), self.threshold, limit=count)
            ]
            if self.drops_rejected:
                kept = kept[: max(np.count_nonzero(scores[kept] > -1), 1)]
            kept = np.resize(kept, count)
            out[image] = np.column_stack([np.full(count, image), boxes[kept], scores[kept]])
        return np.split(out.reshape(-1, 6), [5], axis=1)[: self.output_count()]

    def _candidates(self, cls_prob: Array, bbox_pred: Array, im_info: Array) -> tuple[Array, Array]:
        """One image's boxes and scores, by row, column and anchor. Those in its padding, or too small, score -1."""
        pixels = np.indices(cls_prob.shape[1:], im_info.dtype).reshape(2, -1).T[:, None, ::-1]
        anchors = np.tile(pixels, 2) * self.feature_stride + self.anchors()
        deltas = np.moveaxis(bbox_pred, 0, 2).reshape(anchors.shape)
        if self.iou_loss:
            boxes = anchors + deltas
        else:
            sizes = anchors[..., 2:] - anchors[..., :2] + 1
            centres = deltas[..., :2] * sizes + (anchors[..., :2] + (sizes - 1) / 2)
            half_sizes = (np.exp(deltas[..., 2:]) * sizes - 1) / 2
            boxes = np.concatenate([centres - half_sizes, centres + half_sizes], axis=2)
        extent, least = im_info[[1, 0]], self.rpn_min_size * im_info[2]
        boxes = np.maximum(np.minimum(boxes, np.tile(extent, 2) - 1), 0)
        small = (boxes[..., 2:] - boxes[..., :2] + 1 < least).any(axis=2)
        boxes[small] += np.array([-0.5, -0.5, 0.5, 0.5], FLOAT32) * least
        outside = (pixels >= np.floor(extent / self.feature_stride)).any(axis=2)
        foreground = np.moveaxis(cls_prob[len(cls_prob) // 2 :], 0, 2).reshape(small.shape)
        return boxes.reshape(-1, 4), np.where(small | outside, -1, foreground).ravel()


variant(MultiProposal, "_contrib_Proposal", "Proposal")


@operator("Custom:proposal")
class PythonProposal(MultiProposal):
    """The Python operator of MXNet's Faster R-CNN example.

    Unlike `_contrib_Proposal`, it rounds the anchors' sizes half to even, and drops the boxes that are too small or in
    the padding. If too few are left, the example repeats random ones; here they are repeated in order. If none is left,
    the example fails; here a dropped box is returned, with a score of -1.
    """

    attribute_aliases: ClassVar = {"feat_stride": "feature_stride"}
    drops_rejected = True

    threshold: float = 0.3
    scales: Floats = (8, 16, 32)

    def base_sizes(self) -> Array:
        widths = np.rint(np.sqrt(self.feature_stride**2 / np.array(self.ratios)))
        return np.stack([widths, np.rint(widths * self.ratios)], axis=1).astype(FLOAT32)
