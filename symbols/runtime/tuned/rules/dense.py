"""Rules for dense layers, and for products of two computed tensors, as in attention."""

from __future__ import annotations

import functools
import math

from symbols.core.dims import Array
from symbols.core.graph import Node, Output
from symbols.ops.attention import (
    CrossAttentionScores,
    CrossAttentionValues,
    Interleaved,
    SelfAttentionScores,
    SelfAttentionValues,
)
from symbols.ops.dense import FullyConnected
from symbols.ops.linalg import BatchDot
from symbols.ops.products import Dot, MatMul
from symbols.runtime.kernels.simd import epilogue, product
from symbols.runtime.tuned.dispatch import rule
from symbols.runtime.tuned.fusion import Fusion
from symbols.runtime.tuned.planner import Planner


@rule(FullyConnected)
def fully_connected(
    planner: Planner, node: Node, op: FullyConnected, data: Output, weight: Output, bias: Output | None
) -> bool:
    fusion, last_axis = Fusion(planner, node), len(planner.shape(Output(node))) - 1
    right = fusion.pack_weights(lambda w, b: product.packed(w.T[None], b), "matrix", weight, bias, last_axis)
    left = product.strided(planner.contiguous(data).reshape(1, -1, planner.shape(weight)[1]))
    out = fusion.destination()
    planner.add(product.multiply(left, right, out._replace(values=out.values.reshape(1, -1, op.num_hidden))))
    return True


@rule(BatchDot)
def batch_dot(planner: Planner, node: Node, op: BatchDot | Dot, lhs: Output, rhs: Output) -> bool:
    if 1 in planner.shape(Output(node))[-2:]:  # a product with a vector does not repay packing the right matrix
        return False
    arrays = planner.contiguous(lhs), planner.contiguous(rhs), planner.allocate(Output(node))
    a, b, out = (x.reshape(-1, *x.shape[-2:]) for x in arrays)
    _multiply(planner, a.swapaxes(1, 2) if op.transpose_a else a, b.swapaxes(1, 2) if op.transpose_b else b, out)
    return True


@rule(Dot)
def dot(planner: Planner, node: Node, op: Dot, lhs: Output, rhs: Output) -> bool:
    return len(planner.shape(lhs)) == len(planner.shape(rhs)) == 2 and batch_dot(planner, node, op, lhs, rhs)


@rule(MatMul)
def matmul(planner: Planner, node: Node, op: MatMul, a: Output, b: Output) -> bool:
    left, right = planner.shape(a), planner.shape(b)
    return len(left) == len(right) > 1 and left[:-2] == right[:-2] and batch_dot(planner, node, BatchDot(), a, b)


@rule(SelfAttentionScores, CrossAttentionScores)
def attention_scores(
    planner: Planner, node: Node, op: Interleaved, first: Output, second: Output | None = None
) -> bool:
    if second:
        queries, keys = op.part(planner.contiguous(first), 1, 0), op.part(planner.contiguous(second), 2, 0)
    else:
        projections = planner.contiguous(first)
        queries, keys = op.part(projections, 3, 0), op.part(projections, 3, 1)
    _multiply(planner, queries, keys.swapaxes(1, 2), planner.allocate(Output(node)), 1 / math.sqrt(queries.shape[2]))
    return True


@rule(SelfAttentionValues, CrossAttentionValues)
def attention_values(planner: Planner, node: Node, op: Interleaved, projections: Output, attention: Output) -> bool:
    out = planner.allocate(Output(node))
    values = op.part(planner.contiguous(projections), planner.shape(projections)[2] // out.shape[2], -1)
    _multiply(planner, planner.contiguous(attention), values, op.part(out, 1, 0))
    return True


def _multiply(planner: Planner, left: Array, right: Array, out: Array, scale: float = 1) -> None:
    """Multiply stacks of matrices. The inputs can have any strides, and the rows of ``out`` must be contiguous."""
    panels = product.packed(right, reserve=planner.temporary, copy=functools.partial(planner.copy, scale=scale))
    planner.add(product.multiply(product.strided(left), panels, epilogue.destination(out)))
