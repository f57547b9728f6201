"""Fold a BatchNormalization into the weights of the convolution or dense layer before it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import numpy as np

from mx2onnx.ir.graph import Graph, Node, Value
from symbols.core.dims import FLOAT32, Array, Type


def fold_batch_norms(graph: Graph) -> None:
    uses = Counter(graph.reads())
    for each in graph.all_graphs():
        own = set(each.nodes)
        each.nodes = [x for x in each.nodes if not (x.op_type == "BatchNormalization" and _fold(x, own, uses))]


def _fold(norm: Node, own: set[Node], uses: Counter[Value]) -> bool:
    data, *statistics = (x for x in norm.inputs if x is not None)
    layer = data.producer
    if layer is None or layer not in own or uses[data] > 1 or not _has_channel_weights(layer):
        return False
    weight, *bias = (x for x in layer.inputs[1:] if x is not None)
    constants = [x.const.astype(np.float64) for x in (*statistics, *bias) if x.const is not None]
    # A weight that other layers share would have to be stored twice.
    if weight.const is None or len(constants) < len(statistics) + len(bias) or uses[weight] > 1:
        return False
    gamma, beta, mean, variance, *offset = constants
    with np.errstate(all="ignore"):
        scale = gamma / np.sqrt(variance + norm.attributes["epsilon"])
        shift = (beta + (sum(offset) - mean) * scale).astype(weight.dtype)
        largest = np.abs(scale).max() * max(weight.const.max(), -weight.const.min())
    if not (largest < np.finfo(weight.dtype).max and np.isfinite(shift).all()):
        return False

    result = norm.outputs[0]
    result.builder.prefix = result.name
    scaled = result.builder.value(weight.type, hint=weight.name)
    scaled.deferred = _scaled_rows(layer, weight.const, scale)
    layer.inputs[1:] = scaled, result.builder.value(Type(shift.shape, shift.dtype), const=shift, hint="bias")
    layer.outputs, result.producer = [result], layer
    return True


def _has_channel_weights(layer: Node) -> bool:
    """Gemm counts in the form that a dense layer takes: a row of the weight for each channel, and nothing scaled."""
    return layer.op_type in ("Conv", "ConvTranspose") or (layer.op_type, layer.attributes) == ("Gemm", {"transB": 1})


def _scaled_rows(layer: Node, weight: Array, scale: Array) -> Callable[[slice], Array]:
    factors = scale.astype(np.promote_types(weight.dtype, FLOAT32))[:, None]
    if layer.op_type == "ConvTranspose":  # whose weight is (groups x inputs, outputs of a group, ...)
        groups = layer.attributes.get("group", 1)
        factors = factors.reshape(groups, -1).repeat(len(weight) // groups, axis=0)
    factors = np.expand_dims(factors, tuple(range(2, weight.ndim)))
    return lambda rows: (weight[rows] * factors[rows]).astype(weight.dtype, copy=False)
