"""Rules and lists of operators that several targets share."""

from __future__ import annotations

from collections.abc import Mapping

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Node, Value
from symbols.core.dims import FLOAT32, FLOAT64, DType

RANDOM_OPERATORS = ("RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike", "Multinomial")
# Without these two, a quantised model rounds and clips in float32, which gives the same values on every processor.
QUANTIZATION_OPERATORS = ("QuantizeLinear", "DequantizeLinear")


def compute_in(g: Builder, node: Node, dtypes: Mapping[DType, DType]) -> list[Value] | None:
    """Write a node with its inputs cast as `dtypes` says. Returns `None` if it has no input of those types."""
    if node.op_type in ("Cast", "Identity") or node.subgraphs or not any(x.dtype in dtypes for x in node.reads()):
        return None
    inputs = [None if x is None else g.cast(x, dtypes.get(x.dtype, x.dtype)) for x in node.inputs]
    return g.node(node.op_type, *inputs, outputs=len(node.outputs), **node.attributes)


def avoid_float64(g: Builder, node: Node) -> Value | list[Value] | None:
    """Compute in float32 in place of float64, with no casts between consecutive nodes."""
    if node.op_type == "Cast" and node.input(0).dtype == FLOAT64:
        widening = node.input(0).produced_by("Cast")
        if widening and widening.input(0).dtype == FLOAT32:
            return widening.input(0)
    return compute_in(g, node, {FLOAT64: FLOAT32})
