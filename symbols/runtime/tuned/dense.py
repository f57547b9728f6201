"""Rules for dense layers, and for the products of two tensors that both vary, as in attention."""

from __future__ import annotations

import math

from symbols.core.dims import Array
from symbols.core.graph import Node, Output
from symbols.ops.attention import Interleaved
from symbols.ops.dense import FullyConnected
from symbols.ops.linalg import BatchDot
from symbols.ops.products import Dot, MatMul
from symbols.runtime.kernels.simd import epilogue, product
from symbols.runtime.tuned.fusion import Tail
from symbols.runtime.tuned.plan import Plan, rule


@rule("FullyConnected")
def fully_connected(
    plan: Plan, node: Node, op: FullyConnected, data: Output, weight: Output, bias: Output | None
) -> bool:
    tail = Tail(plan, node)
    matrix, shift = tail.fold_norm(plan.constants[weight], bias, len(plan.shape(Output(node))) - 1)
    left, out = product.strided(plan.dense(data).reshape(1, -1, matrix.shape[1])), tail.output()
    out = out._replace(values=out.values.reshape(1, -1, len(matrix)))
    plan.add(product.multiply(left, product.packed(matrix.T[None], shift), out))
    return True


@rule("batch_dot")
def batch_dot(plan: Plan, node: Node, op: BatchDot | Dot, lhs: Output, rhs: Output) -> bool:
    a, b, out = (x.reshape(-1, *x.shape[-2:]) for x in (plan.dense(lhs), plan.dense(rhs), plan.place(Output(node))))
    _multiply(plan, a.swapaxes(1, 2) if op.transpose_a else a, b.swapaxes(1, 2) if op.transpose_b else b, out)
    return True


@rule("dot")
def dot(plan: Plan, node: Node, op: Dot, lhs: Output, rhs: Output) -> bool:
    return len(plan.shape(lhs)) == len(plan.shape(rhs)) == 2 and batch_dot(plan, node, op, lhs, rhs)


@rule("_npi_matmul")
def matmul(plan: Plan, node: Node, op: MatMul, a: Output, b: Output) -> bool:
    left, right = plan.shape(a), plan.shape(b)
    return len(left) == len(right) > 1 and left[:-2] == right[:-2] and batch_dot(plan, node, BatchDot(), a, b)


@rule("_contrib_interleaved_matmul_selfatt_qk", "_contrib_interleaved_matmul_encdec_qk")
def attention_scores(plan: Plan, node: Node, op: Interleaved, first: Output, second: Output | None = None) -> bool:
    if second:
        queries, keys = op.part(plan.dense(first), 1, 0), op.part(plan.dense(second), 2, 0)
    else:
        projections = plan.dense(first)
        queries, keys = op.part(projections, 3, 0), op.part(projections, 3, 1)
    _multiply(plan, queries, keys.swapaxes(1, 2), plan.place(Output(node)), 1 / math.sqrt(queries.shape[2]))
    return True


@rule("_contrib_interleaved_matmul_selfatt_valatt", "_contrib_interleaved_matmul_encdec_valatt")
def attention_values(plan: Plan, node: Node, op: Interleaved, projections: Output, attention: Output) -> bool:
    out = plan.place(Output(node))
    values = op.part(plan.dense(projections), plan.shape(projections)[2] // out.shape[2], -1)
    _multiply(plan, plan.dense(attention), values, op.part(out, 1, 0))
    return True


def _multiply(plan: Plan, left: Array, right: Array, out: Array, scale: float = 1) -> None:
    """Stacks of matrices with any strides, but for the result's contiguous rows."""
    if scale != 1 or right.strides[2] != right.itemsize:
        source, right = right, plan.scratch(right.shape)
        plan.copy(right, source, scale)
    plan.add(product.multiply(product.strided(left), product.in_place(right), epilogue.output(out)))
