"""Bounding boxes and non-maximum suppression. A table of boxes has the axes (image, row, column)."""

from __future__ import annotations

import numpy as np

from mx2onnx.exporter.ops.ordering import partition_order, top_k
from mx2onnx.exporter.ops.slicing import END
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import BOOL, FLOAT32, INT64, Dim, Size, product
from symbols.core.errors import UnsupportedError
from symbols.ops import boxes as ops

# Up to this many boxes, comparing the classes of all pairs takes no noticeable time.
_FEW_BOXES = 512


def columns(g: Builder, rows: Value, start: int, stop: int = END) -> Value:
    """Slice the last axis."""
    return g.Slice(rows, [start], [stop], [-1])


def halves(g: Builder, boxes: Value) -> tuple[Value, Value]:
    """Split boxes into their first and second pair of coordinates: two corners, or the centre and the size."""
    return columns(g, boxes, 0, 2), columns(g, boxes, 2, 4)


def convert_format(g: Builder, a: Value, b: Value, source: ops.Format, target: ops.Format) -> tuple[Value, Value]:
    """Convert the two `halves` of boxes between the corner format and the center format."""
    if source == target:
        return a, b
    return (a - b / 2, a + b / 2) if target == "corner" else ((a + b) / 2, b - a)


def top_rows(g: Builder, rows: Value, scores: Value, count: int = -1) -> tuple[Value, Value]:
    """Return the `count` highest-scoring rows of each image, and their scores. Ties keep their order.

    If `count` is not positive, all rows are returned, sorted.
    """
    images, available, width = rows.shape
    wanted, kept = g.size(rows, 1), available
    if count > 0:
        wanted = min(count, wanted) if isinstance(wanted, int) else g.Min(wanted, count)
        kept = wanted if isinstance(wanted, int) else Size()
    top, order = top_k(g, scores, wanted, axis=1)
    picked = g.GatherND(rows, g.Unsqueeze(g.shaped(order, (images, kept)), axes=[2]), batch_dims=1)
    return g.shaped(picked, (images, kept, width)), g.shaped(top, (images, kept))


def compact_rows(g: Builder, rows: Value, wanted: Value) -> Value:
    """Move the wanted rows of each image to the top, in their order, and fill the other rows with -1."""
    order = g.Unsqueeze(partition_order(g, wanted), axes=[2])
    marked = g.Where(g.Unsqueeze(wanted, axes=[2]), rows, -1)
    return g.shaped(g.GatherND(marked, order, batch_dims=1), rows.shape)


def _ranks(g: Builder, count: Dim) -> Value:
    """Return `count`, ..., 2, 1. These replace real scores, whose ties each runtime would break in its own way."""
    return g.cast(count, FLOAT32) - g.arange(count, FLOAT32)


def suppress_overlaps(
    g: Builder,
    corners: tuple[Value, Value],
    threshold: float,
    valid: Value | None = None,
    members: Value | None = None,
    limit: int | None = None,
) -> Value:
    """Run non-maximum suppression on boxes that are sorted by score, and return a mask of those that are kept.

    Only `valid` boxes take part, and at most `limit` are kept. `members`, a mask with the axes (image, class, box),
    makes each box suppress only those of its own class.
    """
    if threshold < 0:
        raise UnsupportedError(
            f"the overlap threshold is negative ({threshold}), which ONNX's NonMaxSuppression does not allow; "
            "set it to a value from 0 to 1"
        )
    low, high = corners
    images, count, _ = low.shape
    # MXNet treats a box with swapped corners as empty, whereas ONNX would swap them back.
    boxes = g.cast(g.Concat(low, g.Max(low, high), axis=2), FLOAT32)
    ranks = _ranks(g, count)
    scores = g.expand(ranks, [images, 1, count]) if valid is None else g.Where(g.Unsqueeze(valid, axes=[1]), ranks, 0)
    if members is not None:
        scores = scores * g.cast(members, FLOAT32)
    selected = g.NonMaxSuppression(boxes, scores, [limit or count], [float(min(threshold, 1))], [0.0])
    marks = g.cast(g.Gather(selected, 1, axis=1) + 1, FLOAT32)  # a non-zero number for each selected box
    marked = g.ScatterND(g.full([images, count], 0, FLOAT32), g.Gather(selected, [0, 2], axis=1), marks)
    return g.shaped(g.cast(marked, BOOL), (images, count))


def _class_members(g: Builder, ids: Value, are_few: bool) -> Value:
    """Turn class ids with the axes (image, box) into a mask with the axes (image, class, box)."""
    if g.has("Unique") and not are_few:
        return g.Equal(g.Unsqueeze(ids, axes=[1]), g.Unsqueeze(g.Unique(ids), axes=[1]))
    # Not every runtime has Unique. Instead, the first box of each class stands for that class.
    same = g.Equal(g.Unsqueeze(ids, axes=[2]), g.Unsqueeze(ids, axes=[1]))
    positions = g.arange(ids.shape[1])
    is_earlier = positions < g.Unsqueeze(positions, axes=[1])
    is_first = g.ReduceSum(g.cast(same & is_earlier, FLOAT32), axes=[2]) < 1
    firsts = g.Squeeze(g.NonZero(g.ReduceSum(g.cast(is_first, FLOAT32), axes=[0, 2], keepdims=0)), axes=[0])
    return g.Gather(same, firsts, axis=1) & g.Gather(is_first, firsts, axis=1)


@register(ops.BoxNMS)
def box_nms(g: Builder, op: ops.BoxNMS, data: Value) -> Value:
    if op.topk == 0:
        return data
    table = g.reshape(data, [product(data.shape[:-2]), *data.shape[-2:]])
    scores = g.Gather(table, op.score_index, axis=2)
    scores = g.Where(scores > op.valid_thresh, scores, -np.inf)  # keeps NaN out of the top rows
    if op.id_index >= 0:
        scores = g.Where(g.Equal(g.Gather(table, op.id_index, axis=2), op.background_id), -np.inf, scores)
    rows, scores = top_rows(g, table, scores, op.topk)
    boxes = columns(g, rows, op.coord_start, op.coord_start + 4)
    corners = convert_format(g, *halves(g, g.widened(boxes)), op.in_format, "corner")
    members = None
    if op.is_by_class:
        are_few = any(isinstance(count, int) and 0 < count <= _FEW_BOXES for count in (op.topk, rows.shape[1]))
        members = _class_members(g, g.cast(g.Gather(rows, op.id_index, axis=2), INT64), are_few)
    kept = suppress_overlaps(g, corners, op.overlap_thresh, scores > op.valid_thresh, members)
    if op.in_format != op.out_format:
        converted = g.Concat(*convert_format(g, *halves(g, boxes), op.in_format, op.out_format), axis=2)
        boxes = g.Where(columns(g, boxes, 0, 1) < 0, boxes, converted)
        around = columns(g, rows, 0, op.coord_start), boxes, columns(g, rows, op.coord_start + 4)
        rows = g.shaped(g.Concat(*around, axis=2), rows.shape)
    out = compact_rows(g, rows, kept)
    if out.shape != table.shape:
        out = g.shaped(g.Pad(out, [0, 0, 0, 0, g.size(table, 1) - g.size(out, 1), 0], -1), table.shape)
    return g.reshape(out, data.shape)


@register(ops.BoxIoU)
def box_iou(g: Builder, op: ops.BoxIoU, lhs: Value, rhs: Value) -> Value:
    def area(low: Value, high: Value) -> Value:
        sides = g.Relu(high - low)
        return g.Gather(sides, 0, axis=-1) * g.Gather(sides, 1, axis=-1)

    lhs = g.Unsqueeze(lhs, axes=list(range(lhs.ndim - 1, lhs.ndim + rhs.ndim - 2)))
    a, b = (convert_format(g, *halves(g, g.widened(each)), op.format, "corner") for each in (lhs, rhs))
    shared = area(g.Max(a[0], b[0]), g.Min(a[1], b[1]))
    return g.Where(shared > 0, shared / (area(*a) + area(*b) - shared), 0)


@register(ops.BoxDecode)
def box_decode(g: Builder, op: ops.BoxDecode, data: Value, anchors: Value) -> Value:
    deviations = [op.std0, op.std1, op.std2, op.std3]
    shift, growth = halves(g, g.widened(data) if deviations == [1] * 4 else g.widened(data) * deviations)
    centre, size = convert_format(g, *halves(g, g.widened(anchors)), op.format, "center")
    centre, half = shift * size + centre, g.Exp(g.Min(growth, op.clip) if op.clip > 0 else growth) * (size / 2)
    return g.Concat(centre - half, centre + half, axis=2)
