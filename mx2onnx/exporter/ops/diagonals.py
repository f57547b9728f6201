"""Diagonals and triangles of matrices."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import Dim
from symbols.ops import diagonals as ops


def diagonal_offsets(g: Builder, rows: Dim, columns: Dim, k: int) -> tuple[Value, Value]:
    """Return the column indices and the row indices plus `k`. They broadcast to a matrix, and match on diagonal `k`."""
    return g.arange(columns), g.Unsqueeze(g.arange(rows) + k if k else g.arange(rows), axes=[1])


@register(ops.Diag)
def diag(g: Builder, op: ops.Diag, data: Value) -> Value:
    down, right = max(-op.k, 0), max(op.k, 0)
    if data.ndim == 1:
        square = g.Where(g.Equal(*diagonal_offsets(g, data.shape[0], data.shape[0], 0)), data, 0)
        return g.Pad(square, [down, right, right, down]) if op.k else square
    matrices = g.mx._np_moveaxis(data, source=(op.axis1, op.axis2), destination=(-2, -1))
    rows, columns = g.size(data, op.axis1), g.size(data, op.axis2)
    places = g.arange(g.Max(g.Min(rows - down, columns - right), 0)) * (columns + 1) + (columns * down + right)
    return g.Gather(g.reshape(matrices, [*matrices.shape[:-2], -1]), places, axis=data.ndim - 2)


@register(ops.Tril)
def tril(g: Builder, op: ops.Tril, data: Value) -> Value:
    if g.has("Trilu") and data.ndim > 1:
        return g.Trilu(data, op.k or None, upper=0)
    rows, columns = op.infer(data.type)[-2:]
    return g.Where(g.LessOrEqual(*diagonal_offsets(g, rows, columns, op.k)), data, 0)
