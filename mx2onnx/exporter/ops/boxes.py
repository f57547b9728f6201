"""Bounding boxes. Tables of them have the axes (image, row, column)."""

from __future__ import annotations

import numpy as np

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import BOOL, FLOAT32, INT64, Dim, product
from symbols.core.errors import UnsupportedError
from symbols.ops import boxes as ops

END = np.iinfo(np.int64).max


def columns(g: Builder, rows: Value, start: int, stop: int = END) -> Value:
    return g.Slice(rows, [start], [stop], [-1])


def halves(g: Builder, boxes: Value) -> tuple[Value, Value]:
    return columns(g, boxes, 0, 2), columns(g, boxes, 2, 4)


def convert(g: Builder, a: Value, b: Value, source: ops.Format, target: ops.Format) -> tuple[Value, Value]:
    """The two halves of boxes, in another format."""
    if source == target:
        return a, b
    return (a - b / 2, a + b / 2) if target == "corner" else ((a + b) / 2, b - a)


def best(g: Builder, rows: Value, scores: Value, count: int = -1) -> tuple[Value, Value]:
    """The `count` best rows of each image, or all if that is not positive, and their scores. Ties keep their order."""
    images, available, width = rows.shape
    wanted: Dim | Value = available
    if count > 0:
        wanted = min(count, available) if isinstance(available, int) else g.Min(available, count)
    top, order = g.node("TopK", scores, [wanted], axis=1, outputs=2)
    kept = wanted if not isinstance(wanted, Value) else top.shape[1]
    picked = g.GatherND(rows, g.Unsqueeze(g.shaped(order, (images, kept)), axes=[2]), batch_dims=1)
    return g.shaped(picked, (images, kept, width)), g.shaped(top, (images, kept))


def moved_up(g: Builder, rows: Value, wanted: Value) -> Value:
    """The wanted rows of each image in their order, and then rows of -1."""
    rows, ranks = best(g, rows, g.Where(wanted, _ranks(g, rows.shape[1]), 0))
    return g.Where(g.Unsqueeze(ranks > 0, axes=[2]), rows, -1)


def _ranks(g: Builder, count: Dim) -> Value:
    """Positive and falling. They serve as scores, so that no runtime can break a tie in its own way."""
    return g.cast(count, FLOAT32) - g.arange(count, FLOAT32)


def survivors(
    g: Builder,
    corners: tuple[Value, Value],
    threshold: float,
    valid: Value | None = None,
    classes: Value | None = None,
    limit: int | None = None,
) -> Value:
    """Of valid boxes that come best first, which are the first `limit` that no survivor of their class overlaps."""
    if threshold < 0:
        raise UnsupportedError("the overlap threshold is negative, which ONNX's NonMaxSuppression does not allow")
    low, high = corners
    images, count, _ = low.shape
    # ONNX would turn an inverted box round, where MXNet takes it for empty.
    boxes = g.cast(g.Concat(low, g.Max(low, high), axis=2), FLOAT32)
    ranks = _ranks(g, count)
    scores = g.expand(ranks, [images, 1, count]) if valid is None else g.Where(g.Unsqueeze(valid, axes=[1]), ranks, 0)
    if classes is not None:
        ids = g.cast(classes, INT64)
        members = g.Equal(g.Unsqueeze(ids, axes=[1]), g.Unsqueeze(g.Unique(ids), axes=[1]))
        scores = scores * g.cast(members, FLOAT32)
    selected = g.NonMaxSuppression(boxes, scores, [limit or count], [float(min(threshold, 1))], [0.0])
    marks = g.cast(g.Gather(selected, 1, axis=1) + 1, FLOAT32)  # anything but 0, once for each selected box
    marked = g.ScatterND(g.full([images, count], 0, FLOAT32), g.Gather(selected, [0, 2], axis=1), marks)
    return g.shaped(g.cast(marked, BOOL), (images, count))


@register(ops.BoxNMS)
def box_nms(g: Builder, op: ops.BoxNMS, data: Value) -> Value:
    if op.topk == 0:
        return data
    table = g.reshape(data, [product(data.shape[:-2]), *data.shape[-2:]])
    scores = g.Gather(table, op.score_index, axis=2)
    scores = g.Where(scores > op.valid_thresh, scores, -np.inf)  # NaN must not take up a place
    if op.id_index >= 0:
        scores = g.Where(g.Equal(g.Gather(table, op.id_index, axis=2), op.background_id), -np.inf, scores)
    rows, scores = best(g, table, scores, op.topk)
    boxes = columns(g, rows, op.coord_start, op.coord_start + 4)
    corners = convert(g, *halves(g, g.widened(boxes)), op.in_format, "corner")
    classes = g.Gather(rows, op.id_index, axis=2) if op.is_by_class else None
    kept = survivors(g, corners, op.overlap_thresh, scores > op.valid_thresh, classes)
    if op.in_format != op.out_format:
        converted = g.Concat(*convert(g, *halves(g, boxes), op.in_format, op.out_format), axis=2)
        boxes = g.Where(columns(g, boxes, 0, 1) < 0, boxes, converted)
        around = columns(g, rows, 0, op.coord_start), boxes, columns(g, rows, op.coord_start + 4)
        rows = g.shaped(g.Concat(*around, axis=2), rows.shape)
    out = moved_up(g, rows, kept)
    if out.shape != table.shape:
        out = g.shaped(g.Pad(out, [0, 0, 0, 0, g.size(table, 1) - g.size(out, 1), 0], -1), table.shape)
    return g.reshape(out, data.shape)


@register(ops.BoxIoU)
def box_iou(g: Builder, op: ops.BoxIoU, lhs: Value, rhs: Value) -> Value:
    def area(low: Value, high: Value) -> Value:
        sides = g.Relu(high - low)
        return g.Gather(sides, 0, axis=-1) * g.Gather(sides, 1, axis=-1)

    lhs = g.Unsqueeze(lhs, axes=list(range(lhs.ndim - 1, lhs.ndim + rhs.ndim - 2)))
    a, b = (convert(g, *halves(g, g.widened(each)), op.format, "corner") for each in (lhs, rhs))
    shared = area(g.Max(a[0], b[0]), g.Min(a[1], b[1]))
    return g.Where(shared > 0, shared / (area(*a) + area(*b) - shared), 0)


@register(ops.BoxDecode)
def box_decode(g: Builder, op: ops.BoxDecode, data: Value, anchors: Value) -> Value:
    deviations = [op.std0, op.std1, op.std2, op.std3]
    shift, growth = halves(g, g.widened(data) if deviations == [1] * 4 else g.widened(data) * deviations)
    centre, size = convert(g, *halves(g, g.widened(anchors)), op.format, "center")
    centre, half = shift * size + centre, g.Exp(g.Min(growth, op.clip) if op.clip > 0 else growth) * (size / 2)
    return g.Concat(centre - half, centre + half, axis=2)
