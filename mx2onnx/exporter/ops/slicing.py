"""Taking parts of a tensor, and writing into them."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import same
from symbols.ops import slicing as ops

_FAR = 2**63 - 1  # ONNX clamps bounds, so this stands for an open end


def _cuts(part: slice, size: object) -> bool:
    if isinstance(size, int) and not isinstance(part.start, Value) and not isinstance(part.stop, Value):
        return range(size)[part] != range(size)
    return not ops.is_whole(part)


def cut(g: Builder, data: Value, window: ops.Window) -> Value:
    """One Slice for a whole window, whose bounds may be scalar values; none if it takes everything."""
    rows = []
    for axis, part in window.items():
        if not _cuts(part, data.shape[axis]):
            continue
        step = part.step or 1
        first, last = (0, _FAR) if step > 0 else (-1, -_FAR)
        start, stop = first if part.start is None else part.start, last if part.stop is None else part.stop
        if step < 0 and start < -1:  # from before the axis nothing is taken, where ONNX would start at its first index
            stop = g.Where(g.Less(g.size(data, axis), -start), 0, stop)
        rows.append((start, stop, axis, step))
    if not rows:
        return data
    starts, ends, axes, steps = map(list, zip(*rows))
    return g.Slice(data, starts, ends, axes, steps if set(steps) != {1} else None)


@register(ops.Slicing)
def slicing(g: Builder, op: ops.Slicing, data: Value, *others: Value) -> Value:
    (result,) = op.result_types(data.type, *(each.type for each in others))
    if all(map(same, result.shape, data.shape)) and others:  # cut to the sizes that it has, even if they are open
        return data
    return cut(g, data, op.window(*map(g.sizes, (data, *others))))


def _assign(g: Builder, data: Value, window: ops.Window, content: Value) -> Value:
    """Write into a window one axis at a time, which takes only a vector of indices for each."""
    parts = [(axis, part) for axis, part in window.items() if _cuts(part, data.shape[axis])]
    content = g.expand(content, g.sizes(cut(g, data, window))) if content.ndim == 0 else content
    while parts:
        axis, part = parts.pop()
        places = cut(g, g.arange(data.shape[axis]), {0: part})
        places = g.expand(g.along(places, axis, data.ndim), g.sizes(content))
        content = g.ScatterElements(cut(g, data, dict(parts)), places, content, axis=axis)
    return content


@register(ops.SliceAssign)
def slice_assign(g: Builder, op: ops.SliceAssign, lhs: Value, rhs: Value) -> Value:
    return _assign(g, lhs, op.window(lhs.shape), rhs)


@register(ops.SliceAssignScalar)
def slice_assign_scalar(g: Builder, op: ops.SliceAssignScalar, data: Value) -> Value:
    return _assign(g, data, op.window(data.shape), g.constant(op.scalar, data.dtype))
