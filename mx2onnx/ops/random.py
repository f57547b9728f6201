"""Samplers, all made from ONNX's uniform and normal noise and its Multinomial."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable

import numpy as np

from mx2onnx.builder import Builder
from mx2onnx.graph import Value
from mx2onnx.registry import register
from symbols.dims import FLOAT32, FLOAT64, INT64, DType, Shape, Type, product
from symbols.ops import random as ops

# Each candidate is accepted with a probability over 0.95, so all fail less than once in ten billion samples.
_GAMMA_CANDIDATES = 8


def _seed(g: Builder) -> int | None:
    """onnxruntime seeds a node from the clock and its place in its graph, which one in a subgraph may share."""
    return 1 + zlib.crc32(f"{g.prefix}/{len(g.graph.nodes)}".encode()) % 2**23 if g.is_in_subgraph else None


def _noise(g: Builder, op_type: str, shape: Shape, dtype: DType) -> Value:
    if shape and Type(shape).is_static:
        return g.node(op_type, shape=list(shape), dtype=dtype, seed=_seed(g))[0]
    return g.node(op_type + "Like", g.full(shape, 0, dtype), seed=_seed(g))[0]


def _uniform(g: Builder, low: Value, high: Value, shape: Shape) -> Value:
    return _noise(g, "RandomUniform", shape, low.dtype) * (high - low) + low


def _normal(g: Builder, loc: Value, scale: Value, shape: Shape) -> Value:
    return _noise(g, "RandomNormal", shape, loc.dtype) * scale + loc


def _integers(g: Builder, low: Value, high: Value, shape: Shape) -> Value:
    span = g.cast(high, FLOAT64) - g.cast(low, FLOAT64)
    return g.Min(g.cast(_noise(g, "RandomUniform", shape, FLOAT64) * span, INT64) + low, high - 1)


def _gamma(g: Builder, alpha: Value, beta: Value, shape: Shape) -> Value:
    """Marsaglia and Tsang's rejection method for `alpha + 1`, times a power of a uniform sample, for any alpha."""
    normal, uniform = (
        _noise(g, kind, (_GAMMA_CANDIDATES, *shape), FLOAT64) for kind in ("RandomNormal", "RandomUniform")
    )
    d = alpha + 2 / 3
    root = normal / g.Sqrt(d * 9) + 1
    cube = root * root * root
    accepted = (cube > 0) & (g.Log(uniform) < normal * normal / 2 + d * (1 - cube + g.Log(cube)))
    chosen = g.GatherElements(cube, g.ArgMax(g.cast(accepted, FLOAT32), axis=0), axis=0)
    boost = g.Pow(_noise(g, "RandomUniform", shape, FLOAT64), 1 / alpha)
    return g.Abs(g.Squeeze(chosen, axes=[0])) * d * boost * beta


# Each distribution, with the narrowest type in which it is drawn. Gamma's test cancels badly for a large alpha.
_DRAWS: dict[str, tuple[Callable[[Builder, Value, Value, Shape], Value], DType]] = {
    "uniform": (_uniform, FLOAT32),
    "normal": (_normal, FLOAT32),
    "gamma": (_gamma, FLOAT64),
    "randint": (_integers, INT64),
}


@register(ops.Sampler, needs=["RandomUniform", "RandomNormal"])
def sampler(g: Builder, op: ops.Sampler, *inputs: Value | None) -> Value:
    (result,) = op.result_types(*(x.type for x in inputs if x is not None))
    draw, narrowest = _DRAWS[op.distribution]
    first, second = (g.cast(x, np.promote_types(result.dtype, narrowest)) for x in op.arguments(*inputs))
    if op.added_axes():
        first, second = (g.Unsqueeze(x, axes=list(range(-op.added_axes(), 0))) for x in (first, second))
    shape = result.shape if first.ndim == second.ndim == 0 else _sizes_of(first + second, result.shape)
    return draw(g, first, second, shape)


def _sizes_of(parameters: Value, shape: Shape) -> Shape:
    """The result's shape, with each unknown size taken from the parameters, where it can be measured."""
    aligned = (1,) * (len(shape) - parameters.ndim) + parameters.shape
    return tuple(dim if isinstance(dim, int) else measurable for dim, measurable in zip(shape, aligned))


@register(ops.SampleMultinomial, needs=["Multinomial"])
def multinomial(g: Builder, op: ops.SampleMultinomial, data: Value) -> list[Value]:
    logits = g.Log(g.reshape(data, [product(data.shape[:-1]), data.shape[-1]]))
    drawn = g.Multinomial(logits, sample_size=math.prod(op.shape), seed=_seed(g))
    return [
        g.reshape(x, shape) for x, shape in zip([drawn, g.GatherElements(logits, drawn, axis=1)], op.infer(data.type))
    ]
