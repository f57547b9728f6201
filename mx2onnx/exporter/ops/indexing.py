"""Reading and writing at indices."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import BOOL, INT32, INT64
from symbols.ops import indexing as ops


def _within(g: Builder, indices: Value, data: Value, axis: int, mode: str) -> Value:
    """Convert indices to integers, and clip or wrap them to an axis. In other modes, the runtime checks their range."""
    whole, size = indices if indices.dtype == INT32 else g.cast(indices, INT64), g.size(data, axis)
    if mode == "clip":
        return g.Clip(whole, 0, g.cast(size - 1, whole.dtype))
    return whole % g.cast(size, whole.dtype) if mode == "wrap" else whole


def _coordinates(g: Builder, indices: Value) -> Value:
    """Move the coordinates of each element from the first axis, as in MXNet, to the last, as in ONNX."""
    return g.moveaxis(g.cast(indices, INT64), 0, -1)


@register(ops.Embedding)
def embedding(g: Builder, op: ops.Embedding, data: Value, weight: Value) -> Value:
    return g.Gather(weight, _within(g, data, weight, 0, "clip"), axis=0)


@register(ops.Take)
def take(g: Builder, op: ops.Take, a: Value, indices: Value) -> Value:
    return g.Gather(a, _within(g, indices, a, op.axis, op.mode), axis=op.axis % a.ndim)


@register(ops.Pick)
def pick(g: Builder, op: ops.Pick, data: Value, index: Value) -> Value:
    axis = op.axis % data.ndim
    index = _within(g, index, data, axis, op.mode)
    out = g.GatherElements(data, index if index.ndim == data.ndim else g.Unsqueeze(index, axes=[axis]), axis=axis)
    return g.Squeeze(out, axes=[axis]) if op.drops_axis(data.ndim) else out


@register(ops.OneHot)
def one_hot(g: Builder, op: ops.OneHot, indices: Value) -> Value:
    # ONNX's OneHot would count a negative index from the end.
    marked = g.Equal(g.Unsqueeze(g.cast(indices, INT64), axes=[indices.ndim]), g.arange(op.depth))
    if (op.on_value, op.off_value) == (1, 0):
        return marked
    return g.Where(marked, g.constant(op.on_value, op.dtype), g.constant(op.off_value, op.dtype))


@register(ops.GatherND)
def gather_nd(g: Builder, op: ops.GatherND, data: Value, indices: Value) -> Value:
    return g.GatherND(data, _coordinates(g, indices))


@register(ops.ScatterND)
def scatter_nd(g: Builder, op: ops.ScatterND, data: Value, indices: Value) -> Value:
    return g.ScatterND(g.full(op.shape, 0, data.dtype), _coordinates(g, indices), data)


@register(ops.IndexCopy)
def index_copy(g: Builder, op: ops.IndexCopy, old: Value, indices: Value, new: Value) -> Value:
    return g.ScatterND(old, g.Unsqueeze(g.cast(indices, INT64), axes=[1]), new)


@register(ops.IndexArray)
def index_array(g: Builder, op: ops.IndexArray, data: Value) -> Value:
    def along(axis: int) -> Value:
        return g.expand(g.along(g.arange(data.shape[axis]), axis, data.ndim + 1), [*data.shape, 1])

    return g.mx.Concat(*map(along, op.chosen(data.ndim)), dim=-1)


@register(ops.BooleanMask)
def boolean_mask(g: Builder, op: ops.BooleanMask, data: Value, index: Value) -> Value:
    return g.Compress(data, g.cast(index, BOOL), axis=op.axis % data.ndim)


@register(ops.RavelMultiIndex)
def ravel_multi_index(g: Builder, op: ops.RavelMultiIndex, data: Value) -> Value:
    return g.ReduceSum(g.cast(data, INT64) * op.strides()[:, None], axes=[0], keepdims=0)


@register(ops.UnravelIndex)
def unravel_index(g: Builder, op: ops.UnravelIndex, data: Value) -> Value:
    first, *others = (g.cast(data, INT64) // stride for stride in op.strides().tolist())
    return g.mx.stack(first, *(row % size for row, size in zip(others, op.shape[1:])))
