"""Quantised matrix products and convolutions, and the layers that oneDNN fused, with or without quantisation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from symbols.core.dims import FLOAT32, INT32, DType, Type
from symbols.core.errors import require
from symbols.core.graph import Node
from symbols.core.registry import Composer, Operator, Results, TensorLike, operator
from symbols.ops.attention import SelfAttentionScores, SelfAttentionValues
from symbols.ops.convolution import Convolution
from symbols.ops.dense import FullyConnected
from symbols.ops.normalization import BatchNorm
from symbols.ops.quantization import (
    INT8,
    LEVELS,
    UINT8,
    Calibrated,
    QTensor,
    ToIntegers,
    ToReals,
    expect_integers,
    max_magnitude,
)

# The fused functions whose results oneDNN stores as uint8.
_UNSIGNED = frozenset({"relu", "sigmoid", "softrelu", "clip", "square", "sqrt", "exp", "abs"})
_LARGEST_BIAS = 2.0**30


class _Product(Calibrated):
    """Multiplies two quantised tensors. The result is float32 on request, 8-bit if calibrated, and else int32."""

    truncates_bias: ClassVar[bool] = False

    quantized: bool = True
    enable_float_output: bool = False

    def output_count(self) -> int:
        return 3 if self.quantized and not self.enable_float_output else 1

    def is_unsigned(self) -> bool:
        return False

    def expect_dtypes(self, tensors: Sequence[Type]) -> None:
        expect_integers(*tensors)

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        if not self.quantized:
            for each in tensors:
                each.expect_dtype(FLOAT32)
        else:
            self.expect_dtypes(tensors)
        return self.target

    @property
    def target(self) -> DType:
        if self.output_count() == 1:
            return FLOAT32
        return INT32 if not self.is_calibrated else UINT8 if self.is_unsigned() else INT8

    def finish(self, F: Composer, out: TensorLike, a: QTensor, b: QTensor) -> Results:
        """Convert `out`, the floating-point product of `a` and `b`, to the output type."""
        if self.target == FLOAT32:
            return out
        if self.is_calibrated:
            low, high = self.calibration(F)
            return list(QTensor.of(F, out, low, high, self.target))
        # The int32 sums are not rescaled. MXNet computes their range from 127 or 255, and not from `LEVELS`.
        step_a, step_b = (each.magnitude(F) / int(np.iinfo(each.integers.dtype).max) for each in (a, b))
        high = step_a * step_b * LEVELS[INT32]
        return [F(ToIntegers(dtype=INT32), out, a.scale(F) * b.scale(F)), -high, high]

    def multiply(self, F: Composer, *inputs: TensorLike | None) -> Results:
        """The whole computation, for inputs that are either all quantised or all floating-point."""
        tensors, bounds = self.split(inputs)
        if not self.quantized:
            return self.in_float(F, *tensors)
        quantized = [QTensor(*each) for each in zip(tensors, bounds[::2], bounds[1::2])]
        a, b = quantized[0], quantized[:2][-1]
        reals = [each.dequantize(F) for each in quantized[:2]]
        for bias in quantized[2:]:  # the bias is rounded to the scale of the int32 sums
            scale = a.scale(F) * b.scale(F)
            units = F.Cast(bias.integers, dtype=FLOAT32) * (scale / bias.scale(F))
            reals.append((F.trunc(units) if self.truncates_bias else F.round(units)) / scale)
        return self.finish(F, self.in_float(F, *reals), a, b)


@operator("_contrib_quantized_elemwise_mul")
class QuantizedMultiply(_Product):
    """The product of quantised tensors, element by element."""

    def in_float(self, F: Composer, lhs: TensorLike, rhs: TensorLike) -> TensorLike:
        return F.elemwise_mul(lhs, rhs)

    def compose(
        self,
        F: Composer,
        lhs: TensorLike,
        rhs: TensorLike,
        lhs_min: TensorLike,
        lhs_max: TensorLike,
        rhs_min: TensorLike,
        rhs_max: TensorLike,
    ) -> Results:
        return self.multiply(F, lhs, rhs, lhs_min, lhs_max, rhs_min, rhs_max)

    def finish(self, F: Composer, out: TensorLike, a: QTensor, b: QTensor) -> Results:
        if self.target == INT8:  # unlike the others, this operator rounds towards zero
            scale = LEVELS[INT8] / max_magnitude(F, *self.calibration(F))
            out = F.trunc(out * scale) / scale
        return super().finish(F, out, a, b)


class _Attention(_Product):
    float_operator: ClassVar[type[Operator]]

    heads: int
    quantized: bool = False

    def takes(self, name: str) -> bool:
        return self.quantized

    def in_float(self, F: Composer, *tensors: TensorLike) -> TensorLike:
        return F(self.attributes_for(self.float_operator), *tensors)


@operator("_sg_mkldnn_selfatt_qk")
class FusedAttentionScores(_Attention):
    """oneDNN's form of `_contrib_interleaved_matmul_selfatt_qk`."""

    float_operator = SelfAttentionScores

    def compose(
        self,
        F: Composer,
        queries_keys_values: TensorLike,
        min_qkv: TensorLike | None = None,
        max_qkv: TensorLike | None = None,
    ) -> Results:
        return self.multiply(F, queries_keys_values, min_qkv, max_qkv)


@operator("_sg_mkldnn_selfatt_valatt")
class FusedAttentionValues(_Attention):
    """oneDNN's form of `_contrib_interleaved_matmul_selfatt_valatt`."""

    float_operator = SelfAttentionValues

    def compose(
        self,
        F: Composer,
        queries_keys_values: TensorLike,
        attention: TensorLike,
        min_qkv: TensorLike | None = None,
        max_qkv: TensorLike | None = None,
        min_attention: TensorLike | None = None,
        max_attention: TensorLike | None = None,
    ) -> Results:
        return self.multiply(F, queries_keys_values, attention, min_qkv, max_qkv, min_attention, max_attention)


class _Layer(_Product):
    """A layer whose weight and bias are already quantised."""

    float_operator: ClassVar[type[Operator]]

    def takes(self, name: str) -> bool:
        return "bias" not in name or not self.attributes()["no_bias"]

    def in_float(self, F: Composer, *tensors: TensorLike) -> TensorLike:
        return F(self.attributes_for(self.float_operator), *tensors)

    def compose(
        self,
        F: Composer,
        data: TensorLike,
        weight: TensorLike,
        bias: TensorLike | None = None,
        min_data: TensorLike | None = None,
        max_data: TensorLike | None = None,
        min_weight: TensorLike | None = None,
        max_weight: TensorLike | None = None,
        min_bias: TensorLike | None = None,
        max_bias: TensorLike | None = None,
    ) -> Results:
        return self.multiply(F, data, weight, bias, min_data, max_data, min_weight, max_weight, min_bias, max_bias)


@operator("_contrib_quantized_conv")
class QuantizedConvolution(_Layer, Convolution):
    """Convolution of quantised tensors, to int32."""

    float_operator = Convolution


@operator("_contrib_quantized_fully_connected")
class QuantizedFullyConnected(_Layer, FullyConnected):
    """FullyConnected on quantised tensors, to int32."""

    float_operator = FullyConnected
    truncates_bias = True


class _Fused(_Product):
    """A subgraph that is a chain of operators, starting with `float_operator`. Its variables are the node's inputs."""

    float_operator: ClassVar[type[Operator]]

    quantized: bool = False
    with_relu: bool = False

    def validate(self) -> None:
        require(
            len(self.subgraphs) == 1 and len(self.subgraphs[0].heads) == 1,
            "the node must have one subgraph with one output",
        )
        require(
            self.steps and type(self.steps[0].op) is self.float_operator,
            f"the subgraph must start with {self.float_operator.name}",
        )
        sources = [*self.steps[0].inputs, *(source for node in self.steps[1:] for source in node.inputs[1:])]
        readers = [*(node.inputs[:1] for node in self.steps[1:]), self.subgraphs[0].heads]
        is_chain = all(node.outputs == list(read) for node, read in zip(self.steps, readers))
        is_chain = is_chain and all(source.node.is_variable for source in sources)
        require(is_chain and len(sources) == self.tensor_count(0), "the subgraph does not match the node's attributes")

    @property
    def steps(self) -> list[Node]:
        return self.subgraphs[0].steps

    @property
    def has_bias(self) -> bool:
        return not self.steps[0].op.attributes()["no_bias"]

    def is_unsigned(self) -> bool:
        last = self.steps[-1].op
        return last.attributes().get("act_type", last.name) in _UNSIGNED

    def in_float(self, F: Composer, *tensors: TensorLike) -> TensorLike:
        return _run_chain(F, self.steps, *tensors)

    def apply_first_layer(
        self, F: Composer, data: QTensor, weight: TensorLike, bias: TensorLike | None, by_channel: bool
    ) -> tuple[TensorLike, QTensor]:
        """Quantise the weight and bias as oneDNN does, and apply the first layer. Also returns the quantised weight."""
        magnitude = F.max(F.abs(weight), **{"axis": (0,), "exclude": True} if by_channel else {})
        if by_channel and bias is not None:  # widen a channel's range until its bias fits in int32
            magnitude = F._maximum(magnitude, F.abs(bias) * data.scale(F) * (LEVELS[INT8] / _LARGEST_BIAS))
        filters = QTensor.of(F, weight, -magnitude, magnitude, INT8)
        if by_channel and bias is not None:
            scale = data.scale(F) * filters.scale(F)
            bias = F(ToReals(), F(ToIntegers(dtype=INT32), bias, scale), scale)
        return F(
            self.steps[0].op.replace(no_bias=bias is None), data.dequantize(F), filters.dequantize(F), bias
        ), filters


def _run_chain(F: Composer, steps: Sequence[Node], x: TensorLike, *others: TensorLike) -> TensorLike:
    for node in steps:
        count = len(node.inputs) - 1
        x, others = F(node.op, x, *others[:count]), others[count:]
    return x


@operator("_sg_mkldnn_fully_connected", "_sg_onednn_fully_connected")
class FusedFullyConnected(_Fused, _Layer):
    """oneDNN's fusion of FullyConnected with an optional element-wise function. It may be quantised."""

    float_operator = FullyConnected

    with_eltwise: bool = False
    channel_wise_quantize: bool | None = None

    def validate(self) -> None:
        super().validate()
        require(not self.channel_wise_quantize or self.target != INT32, "channel_wise_quantize needs calibration")

    def takes(self, name: str) -> bool:
        has_range = self.quantized and ("data" in name or not self.channel_wise_quantize)
        return (name == "bias" or has_range) and ("bias" not in name or self.has_bias)

    def expect_dtypes(self, tensors: Sequence[Type]) -> None:
        expect_integers(tensors[0])
        for each in tensors[1:]:
            each.expect_dtype(FLOAT32 if self.channel_wise_quantize else INT8)

    def multiply(self, F: Composer, *inputs: TensorLike | None) -> Results:
        if not (self.quantized and self.channel_wise_quantize):
            return super().multiply(F, *inputs)
        (data, weight, *bias), (low, high) = self.split(inputs)
        x = QTensor(data, low, high)
        out, filters = self.apply_first_layer(F, x, weight, bias[0] if bias else None, by_channel=True)
        return self.finish(F, _run_chain(F, self.steps[1:], out), x, filters)


@operator("_sg_mkldnn_conv", "_sg_onednn_conv")
class FusedConvolution(_Fused):
    """oneDNN's fusion of Convolution with an optional BatchNorm, sum and activation. It may be quantised."""

    float_operator = Convolution
    auxiliary = ("mean", "var")

    with_bn: bool = False
    with_act: bool = False
    with_sum: bool = False
    with_postsum_act: bool = False
    with_postsum_relu: bool = False

    def validate(self) -> None:
        super().validate()
        second = [type(node.op) for node in self.steps[1:2]]
        require(self.with_bn == (second == [BatchNorm]), "the subgraph does not match the attribute 'with_bn'")

    def output_names(self) -> Sequence[str]:
        return ["output", "output_min", "output_max"][: self.output_count()]

    def takes(self, name: str) -> bool:
        if name.startswith(("data", "sum")):
            return (self.quantized or name == "sum") and (self.with_sum or name.startswith("data"))
        return self.has_bias if name == "bias" else self.with_bn

    def expect_dtypes(self, tensors: Sequence[Type]) -> None:
        data, *weights = tensors
        expect_integers(data, *[weights.pop()] if self.with_sum else [])
        for each in weights:
            each.expect_dtype(FLOAT32)

    def compose(
        self,
        F: Composer,
        data: TensorLike,
        weight: TensorLike,
        bias: TensorLike | None = None,
        gamma: TensorLike | None = None,
        beta: TensorLike | None = None,
        mean: TensorLike | None = None,
        var: TensorLike | None = None,
        sum: TensorLike | None = None,
        data_min: TensorLike | None = None,
        data_max: TensorLike | None = None,
        sum_min: TensorLike | None = None,
        sum_max: TensorLike | None = None,
    ) -> Results:
        if not self.quantized:
            return self.multiply(F, data, weight, bias, gamma, beta, mean, var, sum)
        _, bounds = self.split([data, weight, bias, gamma, beta, mean, var, sum, data_min, data_max, sum_min, sum_max])
        if beta is not None:  # BatchNorm is folded into the weight before quantisation
            norm, zeros = self.steps[1].op.replace(axis=0), beta * 0
            weight = F(norm, weight, gamma, zeros, zeros, var)
            bias = F(norm, zeros if bias is None else bias, gamma, beta, mean, var)
        x = QTensor(data, *bounds[:2])
        out, filters = self.apply_first_layer(F, x, weight, bias, by_channel=self.is_calibrated)
        summands = [] if sum is None else [QTensor(sum, *bounds[2:]).dequantize(F)]
        return self.finish(F, _run_chain(F, self.steps[1 + self.with_bn :], out, *summands), x, filters)
