"""Matrix and tensor products."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import product
from symbols.ops import products as ops


@register(ops.MatMul)
def matmul(g: Builder, op: ops.MatMul, a: Value, b: Value) -> Value:
    return g.MatMul(a, b)


@register(ops.Contraction)
def contraction(g: Builder, op: ops.Contraction, a: Value, b: Value) -> Value:
    shape, (left, right) = op.infer(a.type, b.type), op.pairs(a.ndim, b.ndim)
    if not left:
        return (g.Unsqueeze(a, axes=list(range(a.ndim, a.ndim + b.ndim))) if a.ndim and b.ndim else a) * b
    a = g.transpose(a, ops.other_axes(a.ndim, left) + left)
    b = g.transpose(b, right + ops.other_axes(b.ndim, right))
    count = len(left)
    inner = product(b.shape[:count])
    a = g.reshape(a, [*a.shape[:-count], inner])
    return g.reshape(g.MatMul(a, g.reshape(b, [inner, product(b.shape[count:])])), shape)


@register(ops.Einsum)
def einsum(g: Builder, op: ops.Einsum, *data: Value) -> Value:
    terms, result = op.terms([x.ndim for x in data])
    # ONNX does not broadcast a named axis, so an axis of size 1 is removed if it is larger in another operand.
    wide = {letter for term, x in zip(terms, data) for letter, dim in zip(term, x.shape) if dim != 1}
    operands = list(data)
    for at, (term, x) in enumerate(zip(terms, data)):
        if dropped := [axis for axis, letter in enumerate(term) if letter in wide and x.shape[axis] == 1]:
            operands[at] = g.Squeeze(x, axes=dropped)
            terms[at] = "".join(term[axis] for axis in ops.other_axes(x.ndim, dropped))
    return g.Einsum(*operands, equation=f"{','.join(terms)}->{result}")
