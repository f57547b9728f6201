"""Folds a BatchNormalization into the weights of the convolution or dense layer before it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import numpy as np

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Node, Value
from symbols.core.dims import FLOAT32, Array, Type


def fold_batch_norms(g: Builder) -> None:
    """Fold each BatchNormalization into the Conv, ConvTranspose or Gemm before it, if the weights are constants.

    Before:
        BatchNormalization(Conv(x, w, b), gamma, beta, mean, var)
    After, with scale = gamma / sqrt(var + epsilon):
        Conv(x, w * scale, (b - mean) * scale + beta)
    """
    uses = Counter(g.graph.reads())
    for graph in g.graph.all_graphs():
        nodes = set(graph.nodes)
        norms = [node for node in graph.nodes if node.op_type == "BatchNormalization"]
        folded = {norm for norm in norms if _fold(g, norm, nodes, uses)}
        graph.nodes = [node for node in graph.nodes if node not in folded]


def _fold(g: Builder, norm: Node, same_graph: set[Node], uses: Counter[Value]) -> bool:
    """Make the layer before `norm` produce its result. Returns whether that was possible."""
    data, *statistics = (x for x in norm.inputs if x is not None)
    layer = data.producer
    if layer is None or layer not in same_graph or uses[data] > 1 or not _has_channel_weights(layer):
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
    g.prefix = result.name
    scaled = g.value(weight.type, hint=weight.name)
    scaled.deferred = _scaled_rows(layer, weight.const, scale)
    layer.inputs[1:] = scaled, g.value(Type(shift.shape, shift.dtype), const=shift, hint="bias")
    layer.outputs, result.producer = [result], layer
    return True


def _has_channel_weights(layer: Node) -> bool:
    """Return whether the layer is a convolution, or a Gemm with one row of weights for each output channel."""
    return layer.op_type in ("Conv", "ConvTranspose") or (layer.op_type, layer.attributes) == ("Gemm", {"transB": 1})


def _scaled_rows(layer: Node, weight: Array, scale: Array) -> Callable[[slice], Array]:
    """Return a function that computes some rows of the scaled weight."""
    factors = scale.astype(np.promote_types(weight.dtype, FLOAT32))[:, None]
    if layer.op_type == "ConvTranspose":  # its weight has the shape (inputs, outputs per group, ...)
        groups = layer.attributes.get("group", 1)
        factors = factors.reshape(groups, -1).repeat(len(weight) // groups, axis=0)
    factors = np.expand_dims(factors, tuple(range(2, weight.ndim)))
    return lambda rows: (weight[rows] * factors[rows]).astype(weight.dtype, copy=False)
