"""The two products of multi-head attention.

Both read the same Split, and each Transpose feeds a MatMul directly, which onnxruntime turns into strides.
"""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT16
from symbols.ops import attention as ops


def _parts(g: Builder, op: ops.Interleaved, projections: Value, count: int) -> list[Value]:
    """Split interleaved projections into `count` tensors of shape (time, batch * heads, depth)."""
    time, batch, width = projections.shape
    by_head = g.reshape(projections, [time, batch * op.heads, width // op.heads if isinstance(width, int) else -1])
    if count == 1:
        return [by_head]
    return g.node("Split", by_head, axis=2, num_outputs=count if g.opset >= 18 else None, outputs=count)


def _scores(g: Builder, queries: Value, keys: Value) -> Value:
    scale = 1 / g.Sqrt(g.cast(g.size(queries, 2), queries.dtype))
    early = queries.dtype == FLOAT16  # the unscaled product could overflow
    out = g.MatMul(g.transpose(queries * scale if early else queries, [1, 0, 2]), g.transpose(keys, [1, 2, 0]))
    return out if early else out * scale


@register(ops.SelfAttentionScores)
def self_attention_scores(g: Builder, op: ops.Interleaved, projections: Value) -> Value:
    return _scores(g, *_parts(g, op, projections, 3)[:2])


@register(ops.CrossAttentionScores)
def cross_attention_scores(g: Builder, op: ops.Interleaved, queries: Value, keys_values: Value) -> Value:
    return _scores(g, _parts(g, op, queries, 1)[0], _parts(g, op, keys_values, 2)[0])


@register(ops.SelfAttentionValues, ops.CrossAttentionValues)
def attention_values(g: Builder, op: ops.Interleaved, projections: Value, attention: Value) -> Value:
    values = _parts(g, op, projections, 3 if isinstance(op, ops.SelfAttentionValues) else 2)[-1]
    out = g.transpose(g.MatMul(attention, g.transpose(values, [1, 0, 2])), [1, 0, 2])
    return g.reshape(out, [out.shape[0], projections.shape[1], values.shape[2] * op.heads])
