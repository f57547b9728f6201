"""The operators of imported models that read their sizes from other tensors."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import INT64
from symbols.core.errors import UnsupportedError
from symbols.ops import onnx_shapes as ops


def require_opset(g: Builder, first: int, setting: str) -> None:
    if g.opset < first:
        raise UnsupportedError(f"ONNX supports {setting} only from opset {first}; choose that opset or a later one")


@register(ops.Reshape)
def reshape(g: Builder, op: ops.Reshape, data: Value, sizes: Value) -> Value:
    if not op.allowzero or (sizes.const is not None and sizes.const.all()):
        return g.Reshape(data, sizes)
    if g.opset >= 14:
        return g.Reshape(data, sizes, allowzero=1)
    # Without `allowzero`, a 0 copies the data's size. So empty data is first given size 0 along every axis.
    ones = [1] * (len(op.shape) - 1)
    return g.Reshape(g.Expand(g.Reshape(data, [-1, *ones]), g.Min(g.Size(data), [1, *ones])), sizes)


@register(ops.Expand)
def expand(g: Builder, op: ops.Expand, data: Value, sizes: Value) -> Value:
    return g.Expand(data, sizes)


@register(ops.Tile)
def tile(g: Builder, op: ops.Tile, data: Value, repeats: Value) -> Value:
    return g.Tile(data, repeats)


@register(ops.Range)
def range_(g: Builder, op: ops.Range, start: Value, limit: Value, delta: Value) -> Value:
    return g.Range(start, limit, delta)


@register(ops.Slice)
def slice_(g: Builder, op: ops.Slice, data: Value, starts: Value, ends: Value) -> Value:
    return g.Slice(data, g.cast(starts, INT64), g.cast(ends, INT64), list(op.axes), list(op.steps))


@register(ops.Pad)
def pad(g: Builder, op: ops.Pad, data: Value, pads: Value, value: Value | None) -> Value:
    if op.mode == "wrap":
        require_opset(g, 19, "mode=wrap")
    return g.Pad(data, pads, value, mode=op.mode)


@register(ops.Keep)
def keep(g: Builder, op: ops.Keep, *data: Value) -> Value:
    return data[0]
