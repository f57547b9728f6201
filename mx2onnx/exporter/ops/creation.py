"""Tensors made from attributes, or from the shape of another. Small ones are folded into constants instead."""

from __future__ import annotations

from mx2onnx.exporter.ops.diagonals import diagonal_offsets
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import product
from symbols.ops import creation as ops


@register(ops.Filled)
def filled(g: Builder, op: ops.Filled) -> Value:
    (result,) = op.result_types()
    return g.full(result.shape, op.content(), result.dtype)


@register(ops.FilledLike)
def filled_like(g: Builder, op: ops.FilledLike, data: Value) -> Value:
    content = g.constant(op.content(), op.result_dtypes(data.type)[0])
    return g.expand(content, data.shape) if data.type.is_static else g.Expand(content, g.Shape(data))


@register(ops.Eye)
def eye(g: Builder, op: ops.Eye) -> Value:
    return g.Equal(*diagonal_offsets(g, op.N, op.columns(), op.k))


@register(ops.Progression)
def progression(g: Builder, op: ops.Progression, *like: Value) -> Value:
    (result,) = op.result_types(*(each.type for each in like))
    start, step, repeat = op.terms(result.dtype)
    counts = g.arange(product(result.shape))
    numbers = g.cast(counts // repeat if repeat > 1 else counts, step.dtype)
    numbers = numbers if step == 1 else numbers * step
    return g.reshape(numbers if start == 0 else numbers + start, result.shape if result.ndim != 1 else [-1])
