"""Normalisation layers."""

from __future__ import annotations

import numpy as np

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT16, FLOAT32, FLOAT64
from symbols.ops import normalization as ops

# onnxruntime 1.20 and OpenCV compute a variance as mean(x * x) - mean(x) ** 2, which cancels if the values are nearly
# equal. That happens by chance along an axis shorter than this, so such data is centred first.
_SHORT_AXIS = 16


def _along(g: Builder, vector: Value, axis: int, data: Value) -> Value:
    """Cast and reshape a vector so that it broadcasts along one axis of `data`."""
    return g.along(g.cast(vector, data.dtype), axis, data.ndim)


def _standardize(g: Builder, x: Value, axis: int, eps: float) -> tuple[Value, Value, Value]:
    """Return the normalised data, its mean and its deviation, in the form that runtimes fuse into a layer norm."""
    mean = g.ReduceMean(x, axes=[axis])
    std = g.Sqrt(g.ReduceMean(g.Pow(x - mean, g.constant(2, x.dtype)), axes=[axis]) + eps)
    return (x - mean) / std, mean, std


@register(ops.BatchNorm)
def batch_norm(
    g: Builder, op: ops.BatchNorm, data: Value, gamma: Value, beta: Value, mean: Value, var: Value
) -> list[Value]:
    if op.act_type:
        out, *moments = g.apply(op.replace(act_type=None), data, gamma, beta, mean, var)
        return [g.mx.Activation(out, act_type=op.act_type), *moments]
    before = data.producer
    if before and before.op_type == "Transpose" and (order := before.attributes.get("perm")) and order[op.axis] == 1:
        # A channels-last convolution ends with a Transpose. Placed before that, the norm can be folded.
        source = before.input(0)
        out, *moments = g.apply(op.replace(axis=1), source, gamma, beta, mean, var)
        return [g.transpose(out, order), *moments]
    wide = np.promote_types(data.dtype, var.dtype)
    # The only mixed types that onnxruntime accepts are float16 data with float32 statistics, from opset 15.
    x = data if g.opset >= 15 and (data.dtype, wide) == (FLOAT16, FLOAT32) else g.cast(data, wide)
    gamma = g.full(g.sizes(gamma), 1, wide) if op.fix_gamma else gamma
    gamma, beta, mean, var = (g.cast(each, wide) for each in (gamma, beta, mean, var))
    inverse_std = 1 / g.Sqrt(var + op.eps)
    # onnxruntime fuses a MatMul and a BatchNormalization into a Gemm, whatever their axes, and then rejects it.
    follows_product = x.source("Reshape", "Transpose").produced_by("MatMul") is not None
    if x.ndim > 1 and op.axis % x.ndim == 1 and not follows_product:
        out = g.BatchNormalization(x, gamma, beta, mean, var, epsilon=op.eps)
    else:
        x = g.cast(x, wide)
        centre, scale, shift = (_along(g, each, op.axis, x) for each in (mean, gamma * inverse_std, beta))
        out = (x - centre) * scale + shift
    return [out, mean, inverse_std][: op.output_count()]


@register(ops.LayerNorm)
def layer_norm(g: Builder, op: ops.LayerNorm, data: Value, gamma: Value, beta: Value) -> list[Value]:
    x, length = g.widened(data), data.shape[op.axis]
    moments = _standardize(g, x, op.axis, op.eps)[1:] if op.output_mean_var else ()
    if isinstance(length, int) and length < _SHORT_AXIS:
        data = x = x - g.ReduceMean(x, axes=[op.axis])
    if g.has("LayerNormalization") and data.dtype != FLOAT64:  # ONNX defines it to compute in float32
        # ONNX normalises over all axes from `axis` on, so the axis is moved to the end.
        gamma, beta = g.cast(gamma, data.dtype), g.cast(beta, data.dtype)
        out = g.LayerNormalization(g.moveaxis(data, op.axis, -1), gamma, beta, axis=-1, epsilon=op.eps)
        return [g.moveaxis(out, -1, op.axis), *moments]
    out = _standardize(g, x, op.axis, op.eps)[0]
    return [out * _along(g, gamma, op.axis, out) + _along(g, beta, op.axis, out), *moments]


@register(ops.InstanceNorm)
def instance_norm(g: Builder, op: ops.InstanceNorm, data: Value, gamma: Value, beta: Value) -> Value:
    return g.InstanceNormalization(data, gamma, beta, epsilon=op.eps)


@register(ops.GroupNorm)
def group_norm(g: Builder, op: ops.GroupNorm, data: Value, gamma: Value, beta: Value) -> list[Value]:
    groups = g.reshape(data, [data.shape[0], op.num_groups, -1])
    per_channel = op.is_per_channel(gamma.shape)
    ones = g.full([op.num_groups], 1, data.dtype)
    scale, shift = (ones, ones * 0) if per_channel else (gamma, beta)
    out = g.reshape(g.InstanceNormalization(groups, scale, shift, epsilon=op.eps), data.shape)
    if per_channel:
        out = out * _along(g, gamma, 1, out) + _along(g, beta, 1, out)
    _, *moments = _standardize(g, g.widened(groups), 2, op.eps)
    return [out, *(g.Squeeze(each, axes=[2]) for each in moments)][: op.output_count()]


@register(ops.L2Normalization)
def l2_normalization(g: Builder, op: ops.L2Normalization, data: Value) -> Value:
    x = g.widened(data)
    return x / g.Sqrt(g.ReduceSumSquare(x, axes=list(op.axes(x.ndim))) + op.eps)


@register(ops.LRN)
def lrn(g: Builder, op: ops.LRN, data: Value) -> Value:
    if op.alpha > 0 and op.beta > 0:  # onnxruntime's LRN accepts nothing else
        return g.LRN(data, alpha=op.alpha, beta=op.beta, bias=op.knorm, size=op.nsize)
    squares, reach = g.Unsqueeze(data * data, axes=[1]), [op.nsize // 2, 0, 0]
    energy = g.AveragePool(squares, kernel_shape=[op.nsize, 1, 1], pads=reach * 2, count_include_pad=1)
    return data * g.Pow(g.Squeeze(energy, axes=[1]) * op.alpha + op.knorm, float(-op.beta))
