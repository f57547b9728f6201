"""Rules for the light nodes that no layer has absorbed."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from symbols.core.dims import INT64
from symbols.core.graph import Node, Output
from symbols.core.registry import Operator
from symbols.ops.normalization import LayerNorm
from symbols.ops.softmax import Softmax
from symbols.runtime.kernels.simd import rows
from symbols.runtime.tuned.buffers import is_channels_last
from symbols.runtime.tuned.fusion import ACTIVATIONS, SUMS, Tail, activation_of
from symbols.runtime.tuned.plan import Plan, rule


def _has_channels_last(plan: Plan, tensor: Output) -> bool:
    return tensor in plan.arrays and is_channels_last(plan.arrays[tensor])


@rule(*ACTIVATIONS)
def activate(plan: Plan, node: Node, op: Operator, data: Output, *gamma: Output | None) -> bool:
    if not (activation := activation_of(op)):
        return False
    layout = _has_channels_last(plan, data)
    plan.add(rows.pointwise(plan.dense(data, layout), Tail(plan, node).output(layout, activation=activation)))
    return True


@rule(*SUMS)
def add(plan: Plan, node: Node, op: Operator, lhs: Output, rhs: Output) -> bool:
    if plan.shape(lhs) != plan.shape(rhs):
        return False
    layout = _has_channels_last(plan, lhs) or _has_channels_last(plan, rhs)
    plan.add(rows.pointwise(plan.dense(lhs, layout), Tail(plan, node).output(layout, residual=rhs)))
    return True


@rule("Concat")
def concat(plan: Plan, node: Node, op: Any, *data: Output) -> bool:
    if op.dim is None:
        return False
    plan.place(Output(node), any(_has_channels_last(plan, each) for each in data))
    ends = np.cumsum([plan.shape(each)[op.dim] for each in data])
    for each, part in zip(data, np.split(plan.arrays[Output(node)], ends[:-1], op.dim)):
        plan.copy(part, plan.read(each))
    return True


@rule("softmax")
def softmax(plan: Plan, node: Node, op: Softmax, data: Output, length: Output | None) -> bool:
    *outer, width = plan.shape(data)
    if op.axis not in (-1, len(outer)) or op.divisor < 0:
        return False
    lengths = np.full(outer or 1, width, INT64)
    if length:
        plan.add(functools.partial(np.copyto, lengths, plan.value(length), "unsafe"))
    plan.add(rows.softmax(plan.dense(data), lengths, 1 / op.divisor, plan.place(Output(node))))
    return True


@rule("LayerNorm")
def layer_norm(plan: Plan, node: Node, op: LayerNorm, data: Output, gamma: Output, beta: Output) -> bool:
    if op.axis not in (-1, len(plan.shape(data)) - 1) or op.output_mean_var:
        return False
    scale, shift = plan.constants[gamma], plan.constants[beta]
    plan.add(rows.layer_norm(plan.dense(data), scale, shift, op.eps, plan.place(Output(node))))
    return True
