"""Operators that pass their input on. The builder casts each result to its declared type, which does the rest."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import BOOL
from symbols.core.registry import Operator
from symbols.ops import casting as ops


def truth(g: Builder, x: Value) -> Value:
    """Where `x` is not zero. MXNet's comparisons give numbers, so there is often a boolean just behind."""
    source = x.producer.inputs[0] if x.producer and x.producer.op_type == "Cast" else None
    return source if source is not None and source.dtype == BOOL else g.cast(x, BOOL)


@register(ops.Identity, ops.IdentityLike, ops.SparsenessPenalty)
def identity(g: Builder, op: Operator, data: Value, *unread: Value) -> Value:
    return data


@register(ops.AmpMulticast)
def amp_multicast(g: Builder, op: ops.AmpMulticast, *data: Value) -> list[Value]:
    return list(data)
