"""Operators that enlarge a tensor by repeating its elements."""

from __future__ import annotations

from mx2onnx.pytorch.builder import Builder
from mx2onnx.pytorch.code import Code, unless
from mx2onnx.pytorch.program import Value
from mx2onnx.pytorch.registry import register
from symbols.ops import broadcasting as ops


@register(ops.Broadcasting)
def broadcast(b: Builder, op: ops.Broadcasting, data: Value, *like: Value) -> Code:
    if isinstance(op, ops.BroadcastLike) and None in (op.lhs_axes, op.rhs_axes):
        return data.expand_as(*like)
    sizes = data.sizes
    # `target` only rearranges the sizes, so it works on expressions too, although it is declared for shapes.
    target = op.target(*(tuple(x) for x in (sizes, *(x.sizes for x in like))))  # type: ignore[arg-type]
    kept = dict(enumerate(sizes, len(target) - len(sizes)))
    return (
        data.expand(*(-1 if size is kept.get(axis) else size for axis, size in enumerate(target))) if target else data
    )


@register(ops.Tile)
def tile(b: Builder, op: ops.Tile, data: Value) -> Code:
    return data.tile(op.reps)


@register(ops.Repeat)
def repeat(b: Builder, op: ops.Repeat, data: Value) -> Code:
    return data.repeat_interleave(op.repeats, dim=unless(None, op.axis))
