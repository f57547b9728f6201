"""The anchors and the detections of single-shot detectors."""

from __future__ import annotations

from mx2onnx.exporter.ops.boxes import columns, compact_rows, halves, suppress_overlaps, top_rows
from mx2onnx.exporter.ops.sampling import pixel_grid
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT32
from symbols.ops import detection as ops


@register(ops.MultiBoxPrior)
def multibox_prior(g: Builder, op: ops.MultiBoxPrior, data: Value) -> Value:
    height, width = data.shape[2:4]
    steps = op.steps[::-1] * 2 if op.has_steps else 1 / g.cast([width, height] * 2, FLOAT32)
    centres = (pixel_corners(g, data) + op.offsets[::-1] * 2) * steps
    aspect = g.cast([height, 1] * 2, FLOAT32) / g.cast([width, 1] * 2, FLOAT32)
    boxes = g.reshape(centres + aspect * op.corner_offsets(), [1, -1, 4])
    return g.Clip(boxes, 0, 1) if op.clip else boxes


def pixel_corners(g: Builder, images: Value) -> Value:
    """Return the box (x, y, x, y) of each pixel, with the shape (H * W, 1, 4)."""
    points = g.reshape(pixel_grid(g, images, FLOAT32, 2), [-1, 1, 2])
    return g.Concat(points, points, axis=2)


@register(ops.MultiBoxDetection)
def multibox_detection(g: Builder, op: ops.MultiBoxDetection, cls_prob: Value, loc_pred: Value, anchor: Value) -> Value:
    batch, classes, count = cls_prob.shape
    boxes = g.widened(g.mx(op.decoder, g.reshape(loc_pred, [batch, count, 4]), anchor))
    foreground = g.Slice(g.widened(cls_prob), [1], [classes], [1])
    ids, scores = g.ArgMax(foreground, axis=1, keepdims=0), g.ReduceMax(foreground, axes=[1], keepdims=0)
    labels = (g.Unsqueeze(g.cast(each, boxes.dtype), axes=[2]) for each in (ids, scores))
    rows = g.Concat(*labels, g.Clip(boxes, 0, 1) if op.clip else boxes, axis=2)
    rows = compact_rows(g, rows, scores >= op.least_score)
    if op.allowed_overlap is None:
        return rows
    top, scores = top_rows(g, rows, g.Gather(rows, 1, axis=2), op.nms_topk)
    ids = g.Gather(top, 0, axis=2)
    corners = halves(g, columns(g, top, 2))
    members = g.Equal(g.Unsqueeze(ids, axes=[1]), g.Unsqueeze(g.arange(g.size(foreground, 1), ids.dtype), axes=[1]))
    kept = suppress_overlaps(g, corners, op.allowed_overlap, scores > -1, None if op.force_suppress else members)
    out = g.Concat(g.Unsqueeze(g.Where(kept, ids, -1), axes=[2]), columns(g, top, 1), axis=2)
    if top.shape == rows.shape:
        return out
    # The best rows overwrite the first ones, and the others stay where they are, with class -1.
    rest = g.Slice(rows, [op.nms_topk, 1], [count, 6], [1, 2])
    return g.Concat(out, g.Pad(rest, [0, 0, 1, 0, 0, 0], -1), axis=1)
