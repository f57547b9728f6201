"""Random operators, all built from ONNX's RandomUniform and RandomNormal."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable

import numpy as np

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT32, FLOAT64, INT64, DType, Shape, Type
from symbols.ops import distributions as ops

# Rejection sampling tries a fixed number of candidates. For gamma, each is accepted with a probability above 0.95, so
# all are rejected in fewer than one in ten billion samples.
_GAMMA_CANDIDATES = 8
# The same bound for Poisson, where the probability is 0.75 for a mean of 10 or more.
_POISSON_CANDIDATES = 17
# Below that mean, arrivals are counted instead. A count above 40 is rarer than the same bound.
_POISSON_SMALL_MEAN = 10
_POISSON_ARRIVALS = 40


def node_seed(g: Builder) -> int | None:
    """Return a seed for a node in a subgraph. onnxruntime's default, the clock plus the node's index, is not unique."""
    return 1 + zlib.crc32(f"{g.prefix}/{len(g.graph.nodes)}".encode()) % 2**23 if g.is_in_subgraph else None


def noise(g: Builder, op_type: str, shape: Shape, dtype: DType) -> Value:
    """Write a `RandomUniform` or `RandomNormal` node with default parameters, for a fixed or dynamic shape."""
    if shape and Type(shape).is_static:
        return g.node(op_type, shape=list(shape), dtype=dtype, seed=node_seed(g))[0]
    return g.node(op_type + "Like", g.full(shape, 0, dtype), seed=node_seed(g))[0]


def _uniform(g: Builder, low: Value, high: Value, shape: Shape) -> Value:
    return noise(g, "RandomUniform", shape, low.dtype) * (high - low) + low


def _normal(g: Builder, loc: Value, scale: Value, shape: Shape) -> Value:
    return noise(g, "RandomNormal", shape, loc.dtype) * scale + loc


def random_integers(g: Builder, low: Value, high: Value, shape: Shape) -> Value:
    span = g.cast(high, FLOAT64) - g.cast(low, FLOAT64)
    return g.Min(g.cast(noise(g, "RandomUniform", shape, FLOAT64) * span, INT64) + low, high - 1)


def _exponential(g: Builder, lam: Value, shape: Shape) -> Value:
    return g.Abs(g.Log(1 - noise(g, "RandomUniform", shape, lam.dtype))) / lam


def _first_accepted(g: Builder, candidates: Value, accepted: Value) -> Value:
    return g.Squeeze(g.GatherElements(candidates, g.ArgMax(g.cast(accepted, FLOAT32), axis=0), axis=0), axes=[0])


def _poisson(g: Builder, lam: Value, shape: Shape) -> Value:
    """Count exponential arrivals for a small mean. Otherwise, use Hörmann's transformed rejection method."""
    arrivals = g.CumSum(_exponential(g, g.constant(1, FLOAT64), (_POISSON_ARRIVALS, *shape)), 0)
    counted = g.ReduceSum(g.cast(arrivals < lam, FLOAT64), axes=[0], keepdims=0)
    position, height = (noise(g, "RandomUniform", (_POISSON_CANDIDATES, *shape), FLOAT64) for _ in range(2))
    margin, b = 0.5 - g.Abs(position - 0.5), g.Sqrt(lam) * 2.53 + 0.931
    a = b * 0.02483 - 0.059
    count = g.Floor((a * 2 / margin + b) * (position - 0.5) + lam + 0.43)
    envelope = (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)
    accepted = (count >= 0) & (g.Log(height * envelope) < count * g.Log(lam) - lam - g.mx.gammaln(count + 1))
    return g.Where(lam > _POISSON_SMALL_MEAN, _first_accepted(g, count, accepted), counted)


def _gamma(g: Builder, alpha: Value, beta: Value, shape: Shape) -> Value:
    """Marsaglia and Tsang's rejection method for `alpha + 1`, times a power of a uniform sample, for any alpha."""
    normal, uniform = (
        noise(g, kind, (_GAMMA_CANDIDATES, *shape), FLOAT64) for kind in ("RandomNormal", "RandomUniform")
    )
    d = alpha + 2 / 3
    root = normal / g.Sqrt(d * 9) + 1
    cube = root * root * root
    accepted = (cube > 0) & (g.Log(uniform) < normal * normal / 2 + d * (1 - cube + g.Log(cube)))
    boost = g.Pow(noise(g, "RandomUniform", shape, FLOAT64), 1 / alpha)
    return g.Where(alpha > 0, g.Abs(_first_accepted(g, cube, accepted)) * d * boost * beta, np.nan)


def gumbel_noise(g: Builder, shape: Shape, dtype: DType) -> Value:
    """Sample the standard Gumbel distribution. The uniform samples include 0, which would give an infinity."""
    return -g.Log(-g.Log(g.Max(noise(g, "RandomUniform", shape, dtype), float(np.finfo(dtype).tiny))))


def _gumbel(g: Builder, loc: Value, scale: Value, shape: Shape) -> Value:
    return gumbel_noise(g, shape, loc.dtype) * scale + loc


def _negative_binomial(g: Builder, k: Value, p: Value, shape: Shape) -> Value:
    return _poisson(g, _gamma(g, k, (1 - p) / p, shape), shape)


def _generalized_negative_binomial(g: Builder, mu: Value, alpha: Value, shape: Shape) -> Value:
    return _poisson(g, g.Where(g.Equal(alpha, 0), mu, _gamma(g, 1 / alpha, alpha * mu, shape)), shape)


# Each distribution, with the narrowest type to compute it in. For a large mean, the rejection tests need float64.
_DISTRIBUTIONS: dict[str, tuple[Callable[..., Value], DType]] = {
    "uniform": (_uniform, FLOAT32),
    "normal": (_normal, FLOAT32),
    "gamma": (_gamma, FLOAT64),
    "exponential": (_exponential, FLOAT32),
    "poisson": (_poisson, FLOAT64),
    "randint": (random_integers, INT64),
    "gumbel": (_gumbel, FLOAT32),
    "negative_binomial": (_negative_binomial, FLOAT64),
    "generalized_negative_binomial": (_generalized_negative_binomial, FLOAT64),
}


@register(ops.Sampler, needs=["RandomUniform", "RandomNormal"])
def sampler(g: Builder, op: ops.Sampler, *inputs: Value | None) -> Value:
    (result,) = op.result_types(*(x.type for x in inputs if x is not None))
    draw, narrowest = _DISTRIBUTIONS[op.distribution]
    dtype = np.promote_types(result.dtype, narrowest)
    parameters = [g.cast(x, dtype) for x in op.arguments(*inputs) if x is not None]
    if op.added_axes():
        parameters = [g.Unsqueeze(x, axes=list(range(-op.added_axes(), 0))) for x in parameters]
    joined = functools.reduce(g.Add, parameters)
    return draw(g, *parameters, _sizes_of(joined, result.shape) if joined.ndim else result.shape)


def _sizes_of(parameters: Value, shape: Shape) -> Shape:
    """Return the result's shape, with each dynamic size taken from the parameters, where it can be measured."""
    aligned = (1,) * (len(shape) - parameters.ndim) + parameters.shape
    return tuple(dim if isinstance(dim, int) else measurable for dim, measurable in zip(shape, aligned))
