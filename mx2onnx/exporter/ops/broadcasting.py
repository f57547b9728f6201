"""Making a tensor larger by repeating its elements."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import same
from symbols.ops import broadcasting as ops


@register(ops.Broadcasting)
def broadcast(g: Builder, op: ops.Broadcasting, data: Value, *others: Value) -> Value:
    target = op.target(data.shape, *(each.shape for each in others))
    shape = (1,) * (len(target) - data.ndim) + data.shape
    # An axis that keeps its size is given as 1, so that its size is not read at run time.
    return g.expand(data, [1 if same(dim, wanted) else wanted for dim, wanted in zip(shape, target)])


@register(ops.Tile)
def tile(g: Builder, op: ops.Tile, data: Value) -> Value:
    shape, reps = op.aligned(data.shape)
    data = g.Unsqueeze(data, axes=list(range(len(shape) - data.ndim))) if len(shape) > data.ndim else data
    return g.Tile(data, list(reps)) if set(reps) - {1} else data


@register(ops.Repeat)
def repeat(g: Builder, op: ops.Repeat, data: Value) -> Value:
    shape = op.infer(data.type)
    if op.repeats > 1:
        after = data.ndim if op.axis is None else op.axis % data.ndim + 1
        data = g.expand(g.Unsqueeze(data, axes=[after]), [op.repeats] + [1] * (data.ndim - after))
    return g.reshape(data, shape)
