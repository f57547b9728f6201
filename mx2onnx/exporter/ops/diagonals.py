"""Diagonals and triangles of matrices."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT64, INT64, Dim, product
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
    return g.Gather(
        g.reshape(matrices, [*matrices.shape[:-2], product(matrices.shape[-2:])]), places, axis=data.ndim - 2
    )


@register(ops.Tril)
def tril(g: Builder, op: ops.Tril, data: Value) -> Value:
    if g.has("Trilu") and data.ndim > 1:
        return g.Trilu(data, op.k or None, upper=0)
    rows, columns = op.infer(data.type)[-2:]
    return g.Where(g.LessOrEqual(*diagonal_offsets(g, rows, columns, op.k)), data, 0)


def _triangular_number(n: Value) -> Value:
    return n * (n + 1) // 2


def _complete_rows(g: Builder, count: Value) -> Value:
    """Return how many rows of a triangle `count` elements fill: the inverse of `_triangular_number`, rounded down."""
    return g.cast((g.Sqrt(g.cast(count * 8 + 1, FLOAT64)) - 1) / 2, INT64)


@register(ops.ExtractTriangle)
def extract_triangle(g: Builder, op: ops.ExtractTriangle, a: Value) -> Value:
    side = g.cast(a.shape[-1], INT64)
    positions = g.arange(_triangular_number(side - abs(op.offset)))
    row = _complete_rows(g, positions)
    row, column = row + abs(op.offset), positions - _triangular_number(row)
    flattened = g.reshape(a, [*a.shape[:-2], a.shape[-1] * a.shape[-1]])
    return g.Gather(flattened, column * side + row if op.is_upper else row * side + column, axis=-1)


@register(ops.MakeTriangle)
def make_triangle(g: Builder, op: ops.MakeTriangle, a: Value) -> Value:
    positions = g.arange(_complete_rows(g, g.cast(a.shape[-1], INT64)) + abs(op.offset))
    vertical = g.Unsqueeze(positions, axes=[1])
    row, column = (positions, vertical) if op.is_upper else (vertical, positions)
    row = row - abs(op.offset)
    is_inside = row >= column
    return g.Where(is_inside, g.Gather(a, g.Where(is_inside, _triangular_number(row) + column, 0), axis=-1), 0)
