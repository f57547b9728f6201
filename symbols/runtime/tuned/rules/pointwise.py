"""Rules for cheap operators that were not fused into a layer."""

from __future__ import annotations

import numpy as np

from symbols.core.dims import INT64, Array
from symbols.core.graph import Node, Output
from symbols.core.registry import Operator
from symbols.ops.activation import Activation, LeakyReLU
from symbols.ops.binary import Broadcast, Elementwise
from symbols.ops.normalization import LayerNorm
from symbols.ops.softmax import Softmax
from symbols.ops.unary import Clip, Relu, Sigmoid, Tanh
from symbols.runtime.kernels.simd import rows
from symbols.runtime.tuned.dispatch import rule
from symbols.runtime.tuned.fusion import Fusion, as_activation, is_addition
from symbols.runtime.tuned.planner import Planner


@rule(Activation, LeakyReLU, Clip, Relu, Sigmoid, Tanh)
def activate(planner: Planner, node: Node, op: Operator, data: Output, *gamma: Output | None) -> bool:
    if as_activation(op) is None:
        return False
    channels_last = planner.has_channels_last(data)
    planner.add(
        rows.pointwise(
            planner.contiguous(data, channels_last),
            Fusion(planner, node).destination(channels_last),
        )
    )
    return True


@rule(Broadcast, Elementwise)
def add(planner: Planner, node: Node, op: Operator, lhs: Output, rhs: Output) -> bool:
    if not is_addition(op) or planner.shape(lhs) != planner.shape(rhs):
        return False
    channels_last = planner.has_channels_last(lhs) or planner.has_channels_last(rhs)
    planner.add(
        rows.pointwise(
            planner.contiguous(lhs, channels_last), Fusion(planner, node).destination(channels_last, residual=rhs)
        )
    )
    return True


@rule(Softmax)
def softmax(planner: Planner, node: Node, op: Softmax, data: Output, length: Output | None) -> bool:
    *outer, width = planner.shape(data)
    if op.axis not in (-1, len(outer)) or op.divisor < 0 or op.is_logarithm:
        return False
    if length is None:
        lengths = np.full(outer or [1], width, INT64)
    else:
        lengths = planner.temporary(outer or [1], INT64)
        planner.add_call(_copy_as_integers, lengths, planner.value(length))
    planner.add(rows.softmax(planner.contiguous(data), lengths, 1 / op.divisor, planner.allocate(Output(node))))
    return True


def _copy_as_integers(target: Array, source: Array) -> None:
    target[...] = source


@rule(LayerNorm)
def layer_norm(planner: Planner, node: Node, op: LayerNorm, data: Output, gamma: Output, beta: Output) -> bool:
    if op.axis not in (-1, len(planner.shape(data)) - 1) or op.output_mean_var:
        return False
    scale, shift = planner.read(gamma), planner.read(beta)
    planner.add(rows.layer_norm(planner.contiguous(data), scale, shift, op.eps, planner.allocate(Output(node))))
    return True
