"""Keeps onnxruntime from multiplying uint8 by int8, which is wrong on x86 processors without VNNI."""

from __future__ import annotations

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from symbols.core.dims import INT32
from symbols.ops.quantization import INT8, UINT8

_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
# onnxruntime can move a DequantizeLinear past these operators, up to the product that reads it.
_REARRANGEMENTS = ("Flatten", "Gather", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze")
_ZERO_POINT = 128


def make_weights_unsigned(g: Builder) -> None:
    """Store the second operand of each quantised product as uint8. The real values do not change.

    onnxruntime fuses the pattern into an integer kernel. Without VNNI, its uint8-by-int8 kernel adds pairs of products
    in 16 bits, which saturates. Its uint8-by-uint8 kernel is exact on every processor.

    Before:
        Conv(x, DequantizeLinear(int8 w, scale, 0))
    After:
        Conv(x, DequantizeLinear(uint8 w + 128, scale, 128))
    """
    products = [node for node in g.graph.all_nodes() if node.op_type in _PRODUCTS]
    sources = {node.input(1).source(*_REARRANGEMENTS).producer for node in products}
    for node in g.revisit():
        if node in sources and node.op_type == "DequantizeLinear" and node.input(0).dtype == INT8:
            weight, scale = node.input(0), node.input(1)
            node.inputs = [_shifted(g, weight), scale, g.full(scale.shape, _ZERO_POINT, UINT8)]


def _shifted(g: Builder, weight: Value) -> Value:
    if weight.const is not None:  # constant folding would decline the Cast, which enlarges the weight
        return g.constant(weight.const.view(UINT8) ^ _ZERO_POINT)
    return g.cast(g.cast(weight, INT32) + _ZERO_POINT, UINT8)
