"""Joining tensors along an axis, and splitting one into several."""

from __future__ import annotations

import itertools

from mx2onnx.exporter.ops.slicing import slice_window
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from mx2onnx.ir.writer import Keyword
from symbols.ops import joining as ops


@register(ops.Concat)
def concat(g: Builder, op: ops.Concat, *data: Value) -> Value:
    if op.dim is None:
        return g.mx.Concat(*(g.reshape(x, [-1]) for x in data), dim=0)
    return g.Concat(*data, axis=op.dim % data[0].ndim) if len(data) > 1 else data[0]


@register(ops.Stack)
def stack(g: Builder, op: ops.Stack, *data: Value) -> Value:
    return g.mx.Concat(*(g.mx.expand_dims(x, axis=op.axis) for x in data), dim=op.axis)


def _split(g: Builder, op: ops.SliceChannel | ops.SplitV2, data: Value, **how: Keyword) -> list[Value]:
    axis, count = op.axis % data.ndim, op.output_count()
    parts = g.node("Split", data, axis=axis, outputs=count, **how) if count > 1 else [data]
    return [g.Squeeze(part, axes=[axis]) if op.squeeze_axis else part for part in parts]


@register(ops.SliceChannel)
def slice_channel(g: Builder, op: ops.SliceChannel, data: Value) -> list[Value]:
    return _split(g, op, data, num_outputs=op.num_outputs if g.opset >= 18 else None)


@register(ops.SplitV2)
def split_v2(g: Builder, op: ops.SplitV2, data: Value) -> list[Value]:
    axis = op.axis % data.ndim
    lengths = op.lengths(g.size(data, axis))
    if isinstance(data.shape[axis], int):
        return _split(g, op, data, split=lengths)
    # Before opset 13, Split accepts only constant lengths.
    bounds = [0, *itertools.accumulate(lengths[:-1]), None]
    return [slice_window(g, data, {axis: slice(*pair)}) for pair in itertools.pairwise(bounds)]
