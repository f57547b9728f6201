"""Linear algebra on stacks of matrices."""

from __future__ import annotations

from collections.abc import Callable

from mx2onnx.builder import Builder
from mx2onnx.graph import Value
from mx2onnx.registry import register
from symbols.dims import INT64, Type
from symbols.ops import linalg as ops


def _diagonal_numbers(g: Builder, side: int | Value) -> Value:
    """For each element of a square matrix, how far it lies above the main diagonal."""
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


def _eliminate(g: Builder, start: Value, step: Callable[[Value, Value], list[Value]], backwards: bool = False) -> Value:
    """Find a matrix row by row. From what is left of `start` and a row's number, `step` gives the rest and the row."""
    if start.shape[-2] == 1:  # as at each step of a Kalman filter on one series
        return g.Unsqueeze(step(start, g.constant(0, INT64))[1], axes=[-2])
    numbers, state = g.arange(start.shape[-2]), Type(start.shape, start.dtype)
    rows = Type((start.shape[-2], *start.shape[:-2], start.shape[-1]), start.dtype)
    body = g.subgraph([state, Type((), INT64)], step)
    order = g.mx.reverse(numbers, axis=(0,)) if backwards else numbers
    _, stacked = g.node("Scan", start, order, body=body, num_scan_inputs=1, outputs=[state, rows])
    return g.moveaxis(g.mx.reverse(stacked, axis=(0,)) if backwards else stacked, 0, -2)


def _outer(g: Builder, column: Value, row: Value) -> Value:
    return g.Unsqueeze(column, axes=[-1]) * g.Unsqueeze(row, axes=[-2])


@register(ops.Trsm)
def trsm(g: Builder, op: ops.Trsm, a: Value, b: Value) -> Value:
    flipped = op.transpose != op.rightside  # X A = B is solved as A' X' = B'

    def step(rest: Value, at: Value) -> list[Value]:
        # The other triangle reaches only those rows of `rest` that are done with.
        column = g.Gather(a, at, axis=-2 if flipped else -1)
        row = g.Gather(rest, at, axis=-2) / g.Gather(column, [at], axis=-1)
        return [rest - _outer(g, column, row), row]

    out = _eliminate(g, g.moveaxis(b, -1, -2) if op.rightside else b, step, backwards=op.lower == flipped)
    out = g.moveaxis(out, -1, -2) if op.rightside else out
    return out if op.alpha == 1 else out * op.alpha


@register(ops.Potrf)
def potrf(g: Builder, op: ops.Potrf, a: Value) -> Value:
    positions = g.arange(a.shape[-1])

    def step(rest: Value, at: Value) -> list[Value]:
        line = g.Gather(rest, at, axis=-1 if op.lower else -2)
        row = g.Where(positions < at, 0, line / g.Sqrt(g.Gather(line, [at], axis=-1)))
        return [rest - _outer(g, row, row), row]

    upper = _eliminate(g, a, step)
    return g.moveaxis(upper, -1, -2) if op.lower else upper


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
