"""Identities and casts. Both return their input, because the builder casts each result to its declared type."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import BOOL
from symbols.core.registry import Operator
from symbols.ops import casting as ops


def to_bool(g: Builder, x: Value) -> Value:
    """Return `x != 0`. MXNet's comparisons return numbers, so `x` is often a cast of a boolean, which is reused."""
    source = x.producer.inputs[0] if x.producer and x.producer.op_type == "Cast" else None
    return source if source is not None and source.dtype == BOOL else g.cast(x, BOOL)


@register(ops.Identity, ops.IdentityLike, ops.SparsenessPenalty)
def identity(g: Builder, op: Operator, data: Value, *unused: Value) -> Value:
    return data


@register(ops.AmpMulticast)
def amp_multicast(g: Builder, op: ops.AmpMulticast, *data: Value) -> list[Value]:
    return list(data)
