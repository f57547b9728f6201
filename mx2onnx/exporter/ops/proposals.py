"""Region proposals."""

from __future__ import annotations

from mx2onnx.exporter.ops.boxes import columns, compact_rows, halves, suppress_overlaps, top_rows
from mx2onnx.exporter.ops.detection import pixel_corners
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import INT64
from symbols.ops import proposals as ops


def _candidates(g: Builder, op: ops.MultiProposal, cls_prob: Value, bbox_pred: Value, im_info: Value) -> Value:
    """Decode every anchor into a row (x1, y1, x2, y2, score), with the axes (image, pixel, anchor, column)."""

    def either(pair: Value) -> Value:
        return columns(g, pair, 0, 1) | columns(g, pair, 1, 2)

    batch, _, height, width = cls_prob.shape
    count = len(op.anchors())
    layout = [batch, height * width, count]
    pixels = g.cast(pixel_corners(g, cls_prob), im_info.dtype)
    deltas = g.reshape(g.moveaxis(bbox_pred, 1, 3), [*layout, 4])
    if op.iou_loss:
        boxes = pixels * op.feature_stride + op.anchors() + deltas
    else:
        (shift, growth), (low, high) = halves(g, deltas), halves(g, g.constant(op.anchors(), deltas.dtype))
        sizes = high - low + 1
        centres = shift * sizes + (columns(g, pixels, 2) * op.feature_stride + (low + high) / 2)
        reach = (g.Exp(growth) * sizes - 1) / 2
        boxes = g.Concat(centres - reach, centres + reach, axis=3)
    info = g.Unsqueeze(im_info, axes=[1, 2])
    extent, least = g.Gather(info, [1, 0, 1, 0], axis=3), columns(g, info, 2) * op.rpn_min_size
    boxes = g.Relu(g.Min(boxes, extent - 1))
    low, high = halves(g, boxes)
    small, outside = either(high - low + 1 < least), either(pixels >= g.Floor(extent / op.feature_stride))
    boxes = g.Where(small, boxes + least * [-0.5, -0.5, 0.5, 0.5], boxes)
    foreground = g.reshape(g.moveaxis(g.Slice(cls_prob, [count], [2 * count], [1]), 1, 3), [*layout, 1])
    return g.shaped(g.Concat(boxes, g.Where(small | outside, -1, foreground), axis=3), [*layout, 5])


@register(ops.MultiProposal)
def multi_proposal(g: Builder, op: ops.MultiProposal, *inputs: Value) -> list[Value]:
    batch, count = inputs[0].shape[0], op.rpn_post_nms_top_n
    rows = g.reshape(_candidates(g, op, *map(g.widened, inputs)), [batch, -1, 5])
    rows, _ = top_rows(g, rows, g.Gather(rows, 4, axis=2), op.rpn_pre_nms_top_n)
    low, high = halves(g, rows)
    kept = suppress_overlaps(g, (low, high + 1), op.threshold, limit=count)
    # Rejected boxes come last, so they are dropped by repeating only the rows before them.
    usable = kept & (g.Gather(rows, 4, axis=2) > -1) if op.drops_rejected else kept
    repeated = g.arange(count) % g.Max(g.ReduceSum(g.cast(usable, INT64), axes=[1]), 1)
    rows = g.GatherND(compact_rows(g, rows, kept), g.Unsqueeze(repeated, axes=[2]), batch_dims=1)
    images = g.expand(g.Unsqueeze(g.arange(batch, rows.dtype), axes=[1, 2]), [batch, count, 1])
    table = g.reshape(g.Concat(images, g.shaped(rows, [batch, count, 5]), axis=2), [-1, 6])
    return [columns(g, table, 0, 5), columns(g, table, 5)][: op.output_count()]
