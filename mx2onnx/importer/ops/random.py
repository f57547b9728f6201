"""Random operators. Seeds are ignored, since the engine's generator differs from that of any ONNX runtime."""

from __future__ import annotations

from mx2onnx.importer.context import Context
from mx2onnx.importer.registry import imports
from mx2onnx.importer.tensor import Tensor
from symbols.core.attrs import Ints
from symbols.core.dims import DType


@imports("RandomUniform")
def random_uniform(g: Context, shape: Ints, dtype: DType, low: float, high: float, seed: float = 0) -> Tensor:
    return g.mx._random_uniform(low=low, high=high, shape=shape, dtype=dtype)


@imports("RandomNormal")
def random_normal(g: Context, shape: Ints, dtype: DType, mean: float, scale: float, seed: float = 0) -> Tensor:
    return g.mx._random_normal(loc=mean, scale=scale, shape=shape, dtype=dtype)


@imports("RandomUniformLike")
def random_uniform_like(
    g: Context, x: Tensor, low: float, high: float, dtype: DType | None = None, seed: float = 0
) -> Tensor:
    return g.mx._random_uniform_like(g.cast(x, dtype or x.dtype), low=low, high=high)


@imports("RandomNormalLike")
def random_normal_like(
    g: Context, x: Tensor, mean: float, scale: float, dtype: DType | None = None, seed: float = 0
) -> Tensor:
    return g.mx._random_normal_like(g.cast(x, dtype or x.dtype), loc=mean, scale=scale)


@imports("Multinomial")
def multinomial(g: Context, logits: Tensor, dtype: DType, sample_size: int, seed: float = 0) -> Tensor:
    return g.mx._sample_multinomial(g.Softmax(logits, 1), shape=(sample_size,))
