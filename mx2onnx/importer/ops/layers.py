"""Matrix products, normalisation and dropout."""

from __future__ import annotations

import math
from typing import Literal

from mx2onnx.importer.context import Context
from mx2onnx.importer.registry import imports
from mx2onnx.importer.tensor import Tensor
from symbols.core.dims import BOOL, normalize_axis
from symbols.core.errors import UnsupportedError


@imports("MatMul")
def matmul(g: Context, a: Tensor, b: Tensor) -> Tensor:
    return g.mx._npi_matmul(a, b)


@imports("Gemm")
def gemm(
    g: Context, a: Tensor, b: Tensor, c: Tensor | None = None, *, alpha: float, beta: float, transA: bool, transB: bool
) -> Tensor:
    a, weight = g.moveaxis(a, -1, -2) if transA and a.ndim > 1 else a, b if transB else g.Transpose(b)
    units, bias = weight.shape[0], None
    if c is not None and beta != 0:
        bias = c if beta == 1 else c * beta
    if a.dtype.kind == "f" and isinstance(units, int) and units and alpha == 1:
        own, bias = (bias, None) if bias is not None and bias.shape == (units,) else (None, bias)
        out = g.mx.FullyConnected(a, weight, own, num_hidden=units, no_bias=own is None, flatten=a.ndim == 2)
    elif a.dtype.kind == "f" or alpha % 1 == beta % 1 == 0:
        out = g.MatMul(a, g.Transpose(b) if transB else b) * alpha
    else:
        raise UnsupportedError("integers with a fractional alpha or beta")
    return out if bias is None else out + bias


@imports("Einsum")
def einsum(g: Context, *inputs: Tensor, equation: str) -> Tensor:
    return g.mx._npi_einsum(*inputs, subscripts=equation.replace(" ", ""))


@imports("Det")
def det(g: Context, x: Tensor) -> Tensor:
    return g.mx._linalg_det(x)


@imports("BatchNormalization")
def batch_normalization(
    g: Context,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    var: Tensor,
    epsilon: float,
    momentum: float,
    spatial: Literal[1] = 1,
    training_mode: Literal[0] = 0,
) -> Tensor:
    statistics = [g.cast(each, g.widened(x).dtype) for each in (scale, bias, mean, var)]
    axis = min(x.ndim - 1, 1)
    if mean.const is not None and var.const is not None and axis:
        return g.mx.BatchNorm(x, *statistics, eps=epsilon, fix_gamma=False, use_global_stats=True)
    # BatchNorm would turn statistics that are inputs into auxiliary states.
    scale, bias, mean, var = (g.along(each, axis, x.ndim) for each in statistics)
    return (g.widened(x) - mean) * (scale / g.Sqrt(var + epsilon)) + bias


@imports("InstanceNormalization")
def instance_normalization(g: Context, x: Tensor, scale: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    return g.mx.InstanceNorm(x, scale, bias, eps=epsilon)


@imports("LayerNormalization")
def layer_normalization(
    g: Context,
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: int,
    outputs: int,
) -> list[Tensor]:
    axes = range(normalize_axis(axis, x.ndim), x.ndim)
    bias = g.Expand(x.like(0), g.Shape(scale)) if bias is None else bias
    if outputs == 1 and len(axes) == 1 and scale.shape == bias.shape == x.shape[-1:]:
        return [g.mx.LayerNorm(x, scale, bias, eps=epsilon)]
    mean = g.ReduceMean(g.widened(x), axes)
    centred = g.widened(x) - mean
    inverse = g.Reciprocal(g.Sqrt(g.ReduceMean(centred * centred, axes) + epsilon))
    return [x.like(centred * inverse) * scale + bias, mean, inverse]


@imports("LpNormalization")
def lp_normalization(g: Context, x: Tensor, axis: int, p: Literal[1, 2]) -> Tensor:
    norm = x.like(g.node(f"ReduceL{p}", x, [axis])[0])
    return x / g.Where(g.Equal(norm, x.like(0)), x.like(1), norm)


@imports("LRN")
def lrn(g: Context, x: Tensor, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    if x.ndim == 4 and size % 2:
        return g.mx.LRN(x, alpha=alpha, beta=beta, knorm=bias, nsize=size)
    squares = g.Reshape(x * x, [0, 1, g.size(x, 1), math.prod(g.sizes(x)[2:])])
    energy = g.AveragePool(squares, [size, 1], pads=[(size - 1) // 2, 0, size // 2, 0], count_include_pad=True)
    return x / g.Pow(g.mx.reshape_like(energy, x) * alpha + bias, x.like(beta))


@imports("Dropout")
def dropout(
    g: Context, x: Tensor, ratio: Tensor | None = None, training_mode: bool = False, seed: int = 0
) -> list[Tensor]:
    if training_mode and (ratio is None or ratio.const is None or ratio.const.any()):
        raise UnsupportedError("training_mode")
    return [x, g.Expand(g.constant(True, BOOL), g.Shape(x))]
