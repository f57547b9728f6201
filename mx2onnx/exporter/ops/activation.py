"""Activation layers."""

from __future__ import annotations

import math

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.ops import activation as ops

_NATIVE = {"relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "softrelu": "Softplus", "softsign": "Softsign"}


@register(ops.Activation)
def activation(g: Builder, op: ops.Activation, data: Value) -> Value:
    if op.act_type == "log_sigmoid":
        return -g.Softplus(-data)
    if op.act_type == "mish":
        return g.Mish(data) if g.has("Mish") else data * g.Tanh(g.Softplus(data))
    return g.node(_NATIVE[op.act_type], data)[0]


@register(ops.LeakyReLU)
def leaky_relu(g: Builder, op: ops.LeakyReLU, data: Value, gamma: Value | None) -> Value:
    if gamma is not None:
        shape = [*op.slope_shape(data.shape, gamma.shape), *[1] * (data.ndim - 2)]
        has_batch_axis = len(shape) > 1 and shape[0] == 1
        return g.PRelu(data, g.reshape(gamma, shape[1:] if has_batch_axis else shape))
    if op.act_type == "gelu":  # runtimes recognise this formula and fuse it
        return g.Gelu(data) if g.has("Gelu") else data * (g.Erf(data / math.sqrt(2)) + 1) * 0.5
    if op.act_type == "gelu_tanh":
        if g.has("Gelu"):
            return g.Gelu(data, approximate="tanh")
        x = g.widened(data)
        return x * 0.5 * (g.Tanh((x + g.Pow(x, 3.0) * 0.044715) * math.sqrt(2 / math.pi)) + 1)
    if op.act_type == "selu":
        return g.Selu(data)
    return g.Elu(data, alpha=op.slope) if op.act_type == "elu" else g.LeakyRelu(data, alpha=op.fixed_slope)
