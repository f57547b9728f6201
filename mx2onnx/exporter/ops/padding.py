"""Padding the ends of axes."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.ops import padding as ops


@register(ops.Pad)
def pad(g: Builder, op: ops.Pad | ops.NumpyPad, data: Value) -> Value:
    before, after = zip(*op.widths())
    filler = g.constant(op.filler(), data.dtype) if op.mode == "constant" and op.filler() else None
    return g.Pad(data, [*before, *after], filler, mode=op.mode) if any(before + after) else data


def _mirror(g: Builder, data: Value, axis: int, before: int, after: int, with_edge: bool) -> Value:
    """Pad an axis with its mirror images, repeated as often as the widths require."""
    size = g.size(data, axis)
    period = size * 2 if with_edge else g.Max(size * 2 - 2, 1)
    phase = g.Range(-before, size + after, 1) % period
    return g.Gather(data, g.Min(phase, (period - 1 if with_edge else period) - phase), axis=axis)


def _extreme(g: Builder, data: Value, axis: int, before: int, after: int, is_largest: bool) -> Value:
    extreme = (g.mx.max if is_largest else g.mx.min)(data, axis=(axis,), keepdims=True)
    start, end = ([g.mx.broadcast_axis(extreme, axis=(axis,), size=(n,))] if n else [] for n in (before, after))
    return g.mx.Concat(*start, data, *end, dim=axis)


@register(ops.NumpyPad)
def numpy_pad(g: Builder, op: ops.NumpyPad, data: Value) -> Value:
    padded = {axis: pair for axis, pair in enumerate(op.widths()) if any(pair)}
    reflects_once = all(isinstance(size := data.shape[axis], int) and max(pair) < size for axis, pair in padded.items())
    if op.mode in ("constant", "edge") or (op.mode == "reflect" and reflects_once):
        return pad(g, op, data)
    for axis, (before, after) in padded.items():
        if op.mode in ("reflect", "symmetric"):
            data = _mirror(g, data, axis, before, after, with_edge=op.mode == "symmetric")
        else:
            data = _extreme(g, data, axis, before, after, is_largest=op.mode == "maximum")
    return data
