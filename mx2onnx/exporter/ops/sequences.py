"""Operators on a batch of padded sequences."""

from __future__ import annotations

import numpy as np

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import INT64
from symbols.ops import sequences as ops


def within_lengths(g: Builder, data: Value, lengths: Value, time_axis: int) -> Value:
    """Return a mask of the steps that are not padding, shaped to broadcast against `data`."""

    def along(vector: Value, axis: int) -> Value:
        return g.Unsqueeze(vector, axes=[other for other in range(data.ndim) if other != axis])

    return along(g.arange(data.shape[time_axis]), time_axis) < along(g.cast(lengths, INT64), 1 - time_axis)


@register(ops.SequenceMask)
def sequence_mask(g: Builder, op: ops.SequenceMask, data: Value, lengths: Value | None) -> Value:
    return data if lengths is None else g.Where(within_lengths(g, data, lengths, op.axis), data, op.value)


@register(ops.SequenceLast)
def sequence_last(g: Builder, op: ops.SequenceLast, data: Value, lengths: Value | None) -> Value:
    if lengths is None:
        return g.Gather(data, -1, axis=op.axis)
    last = g.Unsqueeze(g.cast(lengths, INT64) - 1, axes=[1])
    samples = g.Unsqueeze(g.arange(data.shape[1 - op.axis]), axes=[1])
    return g.GatherND(data, g.Concat(*((samples, last) if op.axis else (last, samples)), axis=1))


@register(ops.SequenceReverse)
def sequence_reverse(g: Builder, op: ops.SequenceReverse, data: Value, lengths: Value | None) -> Value:
    if lengths is None:
        return g.Slice(data, [-1], [np.iinfo(INT64).min], [0], [-1])
    return g.ReverseSequence(data, g.cast(lengths, INT64), time_axis=0, batch_axis=1)
