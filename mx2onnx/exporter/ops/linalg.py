"""Linear algebra on stacks of matrices."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.ops import linalg as ops


def _diagonal_numbers(g: Builder, side: int | Value) -> Value:
    """Return a square matrix that holds each element's distance above the main diagonal."""
    positions = g.Range(0, side, 1)
    return positions - g.Unsqueeze(positions, axes=[1])


@register(ops.Gemm2)
def gemm2(g: Builder, op: ops.Gemm2, a: Value, b: Value) -> Value:
    a, b = g.transpose(a, op.order(a.ndim, op.transpose_a)), g.transpose(b, op.order(b.ndim, op.transpose_b))
    out = g.MatMul(a, b)
    return g.moveaxis(out if op.alpha == 1 else out * op.alpha, -2, op.axis)


@register(ops.Trmm)
def trmm(g: Builder, op: ops.Trmm, a: Value, b: Value) -> Value:
    if g.has("Trilu"):
        return op.multiply(g.mx, g.Trilu(a, upper=int(not op.lower)), b)
    above = _diagonal_numbers(g, g.size(a, -1))
    return op.multiply(g.mx, g.Where(above <= 0 if op.lower else above >= 0, a, 0), b)


@register(ops.Det)
def det(g: Builder, op: ops.Det, a: Value) -> Value:
    return g.reshape(g.Det(a), op.infer(a.type))


@register(ops.ExtractDiag)
def extract_diag(g: Builder, op: ops.ExtractDiag, a: Value) -> Value:
    side = g.size(a, -1)
    first = op.offset if op.offset >= 0 else side * -op.offset
    positions = g.Range(0, side - abs(op.offset), 1) * (side + 1) + first
    return g.Gather(g.reshape(a, [*a.shape[:-2], a.shape[-1] * a.shape[-1]]), positions, axis=-1)


@register(ops.MakeDiag)
def make_diag(g: Builder, op: ops.MakeDiag, a: Value) -> Value:
    if op.offset:  # each value moves to its column
        zeros = [0] * (a.ndim - 1)
        a = g.Pad(a, [*zeros, max(op.offset, 0), *zeros, max(-op.offset, 0)])
    on_diagonal = g.Equal(_diagonal_numbers(g, g.size(a, -1)), op.offset)
    return g.Where(on_diagonal, g.Unsqueeze(a, axes=[-2]), 0)
