"""Taking parts of a tensor, and writing into them."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import Dim, same
from symbols.ops import slicing as ops

END = 2**63 - 1  # ONNX clamps the bounds of a Slice, so this means "to the end"


def _is_partial(part: slice, size: Dim) -> bool:
    """Return whether a slice can be anything but the whole axis in its order."""
    if isinstance(size, int) and not isinstance(part.start, Value) and not isinstance(part.stop, Value):
        return range(size)[part] != range(size)
    return not ops.is_whole(part)


def slice_window(g: Builder, data: Value, window: ops.Window) -> Value:
    """Slice several axes with one node, or with none if nothing is cut off. The bounds may be scalar values."""
    rows = []
    for axis, part in window.items():
        if not _is_partial(part, data.shape[axis]):
            continue
        step = part.step or 1
        first, last = (0, END) if step > 0 else (-1, -END)
        start, stop = first if part.start is None else part.start, last if part.stop is None else part.stop
        if step < 0 and start < -1:  # a start before the axis selects nothing, whereas ONNX would clamp it to 0
            stop = g.Where(g.Less(g.size(data, axis), -start), 0, stop)
        rows.append((start, stop, axis, step))
    if not rows:
        return data
    starts, ends, axes, steps = map(list, zip(*rows))
    return g.Slice(data, starts, ends, axes, steps if set(steps) != {1} else None)


@register(ops.Slicing)
def slicing(g: Builder, op: ops.Slicing, data: Value, *others: Value) -> Value:
    (result,) = op.result_types(data.type, *(each.type for each in others))
    if all(map(same, result.shape, data.shape)) and others:  # `slice_like` to the data's own dynamic sizes
        return data
    return slice_window(g, data, op.window(*map(g.sizes, (data, *others))))


def _assign(g: Builder, data: Value, window: ops.Window, content: Value) -> Value:
    """Write into a window one axis at a time, which needs only one vector of indices for each axis."""
    parts = [(axis, part) for axis, part in window.items() if _is_partial(part, data.shape[axis])]
    content = g.expand(content, g.sizes(slice_window(g, data, window))) if content.ndim == 0 else content
    while parts:
        axis, part = parts.pop()
        places = slice_window(g, g.arange(data.shape[axis]), {0: part})
        places = g.expand(g.along(places, axis, data.ndim), g.sizes(content))
        content = g.ScatterElements(slice_window(g, data, dict(parts)), places, content, axis=axis)
    return content


@register(ops.SliceAssign)
def slice_assign(g: Builder, op: ops.SliceAssign, lhs: Value, rhs: Value) -> Value:
    return _assign(g, lhs, op.window(lhs.shape), rhs)


@register(ops.SliceAssignScalar)
def slice_assign_scalar(g: Builder, op: ops.SliceAssignScalar, data: Value) -> Value:
    return _assign(g, data, op.window(data.shape), g.constant(op.scalar, data.dtype))
