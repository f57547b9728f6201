"""Rules for cheap operators that were not fused into a layer."""

from __future__ import annotations

import numpy as np

from symbols.core.dims import INT32, INT64, Array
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


@rule(Activation, Clip, Relu, Sigmoid, Tanh)
def activate(planner: Planner, node: Node, op: Operator, data: Output) -> bool:
    if as_activation(op) is None:
        return False
    channels_last = planner.has_channels_last(data)
    source = planner.contiguous(data, channels_last)
    planner.add(rows.pointwise(source, Fusion(planner, node).destination(channels_last)))
    return True


@rule(LeakyReLU)
def leaky_relu(planner: Planner, node: Node, op: LeakyReLU, data: Output, gamma: Output | None) -> bool:
    if gamma is None:
        return activate(planner, node, op, data)
    if op.act_type != "prelu" or planner.shape(gamma) != planner.shape(data)[1:2]:
        return False
    return _scale_channels(planner, node, data, gamma, only_negative=True)


@rule(Broadcast, Elementwise)
def arithmetic(planner: Planner, node: Node, op: Broadcast, lhs: Output, rhs: Output) -> bool:
    if op.function != "mul":
        return _add(planner, node, op, lhs, rhs)
    # A squeeze-and-excitation block multiplies an image by one factor for each channel.
    for image, factors in (lhs, rhs), (rhs, lhs):
        shape = planner.shape(image)
        if len(shape) > 2 and planner.shape(factors) == (*shape[:2], *[1] * (len(shape) - 2)):
            return _scale_channels(planner, node, image, factors, only_negative=False)
    return False


def _scale_channels(planner: Planner, node: Node, data: Output, factors: Output, only_negative: bool) -> bool:
    if not planner.has_channels_last(data):
        return False
    image, vectors = planner.contiguous(data, channels_last=True), planner.contiguous(factors)
    out = Fusion(planner, node).destination(channels_last=True)
    planner.add(rows.scale_channels(image, vectors, only_negative, out))
    return True


def _add(planner: Planner, node: Node, op: Operator, lhs: Output, rhs: Output) -> bool:
    if not is_addition(op) or planner.shape(lhs) != planner.shape(rhs):
        return False
    channels_last = planner.has_channels_last(lhs) or planner.has_channels_last(rhs)
    source = planner.contiguous(lhs, channels_last)
    planner.add(rows.pointwise(source, Fusion(planner, node).destination(channels_last, residual=rhs)))
    return True


@rule(Softmax)
def softmax(planner: Planner, node: Node, op: Softmax, data: Output, length: Output | None) -> bool:
    *outer, width = planner.shape(data)
    if op.axis not in (-1, len(outer)) or op.divisor < 0 or op.is_logarithm:
        return False
    if length is None:
        lengths = np.broadcast_to(np.array(width, INT32), outer)
    elif (lengths := planner.value(length)).dtype != INT32:
        lengths = planner.temporary(lengths.shape, INT32)
        planner.add_call(_convert_lengths, lengths, planner.value(length))
    planner.add(rows.softmax(planner.contiguous(data), lengths, 1 / op.divisor, planner.allocate(Output(node))))
    return True


def _convert_lengths(target: Array, source: Array) -> None:
    target[...] = source.astype(INT64).clip(0, np.iinfo(INT32).max)


@rule(LayerNorm)
def layer_norm(planner: Planner, node: Node, op: LayerNorm, data: Output, gamma: Output, beta: Output) -> bool:
    if op.axis not in (-1, len(planner.shape(data)) - 1) or op.output_mean_var:
        return False
    scale, shift = planner.read(gamma), planner.read(beta)
    planner.add(rows.layer_norm(planner.contiguous(data), scale, shift, op.eps, planner.allocate(Output(node))))
    return True
