"""The dense layer, and dropout."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT32
from symbols.ops import dense as ops


@register(ops.FullyConnected)
def fully_connected(g: Builder, op: ops.FullyConnected, data: Value, weight: Value, bias: Value | None) -> Value:
    x = g.Flatten(data, axis=1) if op.flatten and data.ndim != 2 else data
    bias = None if bias is None else g.reshape(bias, [op.num_hidden])
    if x.ndim == 2:
        return g.Gemm(x, weight, bias, transB=1)
    out = g.MatMul(x, g.transpose(weight, [1, 0]))
    return out if bias is None else out + bias


@register(ops.Dropout)
def dropout(g: Builder, op: ops.Dropout, data: Value) -> Value:
    if not op.is_random():
        return data
    # ONNX's Dropout cannot be used: it has no `axes`, and inference runtimes remove it.
    noise = g.mx._random_uniform_like(g.full(op.mask_shape(data.shape), 0, FLOAT32))
    return data * (g.cast(noise >= op.p, data.dtype) * op.gain)
