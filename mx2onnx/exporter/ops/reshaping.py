"""Operators that change a tensor's shape or the order of its axes, and those that report its shape."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import INT64
from symbols.ops import reshaping as ops


@register(ops.Reshaping)
def reshape(g: Builder, op: ops.Reshaping, data: Value) -> Value:
    # A size that is known, or is one of the input's, needs no arithmetic at run time.
    sizes = zip(op.infer(data.type), op.target(g.sizes(data)))
    return g.reshape(data, [dim if isinstance(dim, int) or dim in data.shape else computed for dim, computed in sizes])


@register(ops.ReshapeLike)
def reshape_like(g: Builder, op: ops.ReshapeLike, lhs: Value, rhs: Value) -> Value:
    return g.reshape(lhs, op.target(lhs.shape, rhs.shape))


@register(ops.Flatten)
def flatten(g: Builder, op: ops.Flatten, data: Value) -> Value:
    return data if data.ndim == 2 else g.Flatten(data, axis=1)


@register(ops.ExpandDims)
def expand_dims(g: Builder, op: ops.ExpandDims, data: Value) -> Value:
    return g.Unsqueeze(data, axes=[op.axis % (data.ndim + 1)])


@register(ops.NumpySqueeze)
def squeeze(g: Builder, op: ops.NumpySqueeze, data: Value) -> Value:
    axes = sorted(op.axes(data.shape))
    if op.emptied and data.ndim - len(axes) <= 1:
        return g.reshape(data, [-1])
    if op.axis is None and not data.type.is_static:
        return g.Squeeze(data)  # a dynamic axis is removed too, if its size is 1 at run time
    return g.Squeeze(data, axes=axes) if axes else data


@register(ops.Permutation)
def permute(g: Builder, op: ops.Permutation, data: Value) -> Value:
    return g.transpose(data, op.order(data.ndim))


@register(ops.DepthToSpace)
def depth_to_space(g: Builder, op: ops.DepthToSpace, data: Value) -> Value:
    return g.DepthToSpace(data, blocksize=op.block_size)


@register(ops.SpaceToDepth)
def space_to_depth(g: Builder, op: ops.SpaceToDepth, data: Value) -> Value:
    return g.SpaceToDepth(data, blocksize=op.block_size)


@register(ops.ShapeArray)
def shape_array(g: Builder, op: ops.ShapeArray, data: Value) -> Value:
    return g.constant(data.type.static_shape, INT64) if data.type.is_static else g.Shape(data)


@register(ops.SizeArray)
def size_array(g: Builder, op: ops.SizeArray, data: Value) -> Value:
    return g.cast([data.type.size if data.type.is_static else g.Size(data)], INT64)
