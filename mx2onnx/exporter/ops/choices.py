"""Random operators that choose among alternatives."""

from __future__ import annotations

import math

from mx2onnx.exporter.ops.counting import count_in_bins
from mx2onnx.exporter.ops.random import gumbel_noise, node_seed, noise, random_integers
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT32, FLOAT64, INT64, Dim, product
from symbols.ops import choices as ops


def _at_least(g: Builder, probabilities: Value, least: float) -> Value:
    """Unlike `Max`, this replaces NaN too. For a row of NaN, onnxruntime's `Multinomial` returns an invalid index."""
    return g.Where(probabilities > least, probabilities, least)


def _logits(g: Builder, probabilities: Value) -> Value:
    return g.Log(_at_least(g, g.widened(probabilities), ops.LEAST_PROBABILITY))


def _indices_of_largest(g: Builder, keys: Value, count: Dim) -> Value:
    return g.node("TopK", keys, [count], axis=0, outputs=2)[1]


@register(ops.Shuffle, needs=["RandomUniform"])
def shuffle(g: Builder, op: ops.Shuffle, data: Value) -> Value:
    keys = noise(g, "RandomUniform", data.shape[:1], FLOAT64)
    return g.Gather(data, _indices_of_largest(g, keys, data.shape[0]))


@register(ops.Bernoulli, needs=["RandomUniform"])
def bernoulli(g: Builder, op: ops.Bernoulli, parameter: Value | None) -> Value:
    is_logit = op.prob is None if parameter is None else op.is_logit
    parameter = g.cast(next(each for each in (parameter, op.prob, op.logit) if each is not None), FLOAT32)
    uniform = noise(g, "RandomUniform", parameter.shape if op.size is None else op.size, FLOAT32)
    return uniform < (g.Sigmoid(parameter) if is_logit else parameter)


@register(ops.Choice, needs=["RandomUniform", "Multinomial"])
def choice(g: Builder, op: ops.Choice, input1: Value | None, input2: Value | None) -> Value:
    shape, population = op.size or (), op.population(None if input1 is None else input1.type)
    weights = (input1 if input2 is None else input2) if op.weighted else None
    count = math.prod(shape)
    if not count:
        return g.full(shape, 0, INT64)
    if op.with_replacement and weights is None:
        return random_integers(g, g.constant(0, INT64), g.cast(population, INT64), shape)
    logits = g.constant(0, FLOAT64) if weights is None else _logits(g, g.cast(weights, FLOAT64))
    if op.with_replacement:
        return g.reshape(g.Multinomial(g.Unsqueeze(logits, axes=[0]), sample_size=count, seed=node_seed(g)), shape)
    return g.reshape(_indices_of_largest(g, logits + gumbel_noise(g, (population,), FLOAT64), count), shape)


@register(ops.MultinomialCounts, needs=["RandomUniform"])
def multinomial_counts(g: Builder, op: ops.MultinomialCounts, a: Value | None) -> Value:
    probabilities = _at_least(g, g.cast(op.pvals or () if a is None else a, FLOAT64), 0)
    trials = noise(g, "RandomUniform", (*(op.size or ()), op.n), FLOAT64)
    return count_in_bins(g, trials, g.CumSum(probabilities, 0, exclusive=1))


@register(ops.SampleMultinomial, needs=["Multinomial"])
def multinomial(g: Builder, op: ops.SampleMultinomial, data: Value) -> list[Value]:
    logits = _logits(g, g.reshape(data, [product(data.shape[:-1]), data.shape[-1]]))
    drawn = g.Multinomial(logits, sample_size=math.prod(op.shape), seed=node_seed(g))
    return [
        g.reshape(x, shape) for x, shape in zip([drawn, g.GatherElements(logits, drawn, axis=1)], op.infer(data.type))
    ]
