"""The quantised products, and the layers that oneDNN fused, which may be quantised or not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from symbols.core.dims import FLOAT32, INT32, DType, Type
from symbols.core.errors import require
from symbols.core.graph import Node
from symbols.core.registry import Composer, Operator, operator
from symbols.ops.attention import SelfAttentionScores, SelfAttentionValues
from symbols.ops.convolution import Convolution
from symbols.ops.dense import FullyConnected
from symbols.ops.normalization import BatchNorm
from symbols.ops.quantization import (
    INT8,
    LEVELS,
    UINT8,
    Calibrated,
    Coded,
    ToIntegers,
    ToReals,
    expect_integers,
    reach_of,
)

# The fused functions whose results oneDNN stores as uint8.
_UNSIGNED = frozenset({"relu", "sigmoid", "softrelu", "clip", "square", "sqrt", "exp", "abs"})
_LARGEST_BIAS = 2.0**30


class _Product(Calibrated):
    """Multiplies two quantised tensors. The result is real on request, 8 bits if it was calibrated, else int32."""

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

    def finish(self, F: Composer[Any], out: Any, a: Coded, b: Coded) -> Any:
        """Store the real result of multiplying `a` and `b`."""
        if self.target == FLOAT32:
            return out
        if self.is_calibrated:
            low, high = self.calibration(F)
            return list(Coded.of(F, out, low, high, self.target))
        # The sums are left as they are. MXNet works out their range from whole levels, without oneDNN's half step.
        step_a, step_b = (each.reach(F) / int(np.iinfo(each.integers.dtype).max) for each in (a, b))
        high = step_a * step_b * LEVELS[INT32]
        return [F(ToIntegers(dtype=INT32), out, a.scale(F) * b.scale(F)), -high, high]

    def multiply(self, F: Composer[Any], *inputs: Any) -> Any:
        """The whole composition, where each tensor comes quantised or none does."""
        tensors, ends = self.split(inputs)
        if not self.quantized:
            return self.plain(F, *tensors)
        coded = [Coded(*each) for each in zip(tensors, ends[::2], ends[1::2])]
        a, b = coded[0], coded[:2][-1]
        reals = [each.real(F) for each in coded[:2]]
        for bias in coded[2:]:  # it is rounded to the units of the sums that it is added to
            scale = a.scale(F) * b.scale(F)
            units = F.Cast(bias.integers, dtype=FLOAT32) * (scale / bias.scale(F))
            reals.append((F.trunc(units) if self.truncates_bias else F.round(units)) / scale)
        return self.finish(F, self.plain(F, *reals), a, b)


@operator("_contrib_quantized_elemwise_mul")
class QuantizedMultiply(_Product):
    """The product of quantised tensors, element by element."""

    def plain(self, F: Composer[Any], lhs: Any, rhs: Any) -> Any:
        return F.elemwise_mul(lhs, rhs)

    def compose(
        self, F: Composer[Any], lhs: Any, rhs: Any, lhs_min: Any, lhs_max: Any, rhs_min: Any, rhs_max: Any
    ) -> Any:
        return self.multiply(F, lhs, rhs, lhs_min, lhs_max, rhs_min, rhs_max)

    def finish(self, F: Composer[Any], out: Any, a: Coded, b: Coded) -> Any:
        if self.target == INT8:  # this one rounds towards zero
            scale = LEVELS[INT8] / reach_of(F, *self.calibration(F))
            out = F.trunc(out * scale) / scale
        return super().finish(F, out, a, b)


class _Attention(_Product):
    ordinary: ClassVar[type[Operator]]

    heads: int
    quantized: bool = False

    def takes(self, name: str) -> bool:
        return self.quantized

    def plain(self, F: Composer[Any], *tensors: Any) -> Any:
        return F(self.attributes_for(self.ordinary), *tensors)


@operator("_sg_mkldnn_selfatt_qk")
class FusedAttentionScores(_Attention):
    """oneDNN's form of `_contrib_interleaved_matmul_selfatt_qk`."""

    ordinary = SelfAttentionScores

    def compose(self, F: Composer[Any], queries_keys_values: Any, min_qkv: Any = None, max_qkv: Any = None) -> Any:
        return self.multiply(F, queries_keys_values, min_qkv, max_qkv)


@operator("_sg_mkldnn_selfatt_valatt")
class FusedAttentionValues(_Attention):
    """oneDNN's form of `_contrib_interleaved_matmul_selfatt_valatt`."""

    ordinary = SelfAttentionValues

    def compose(
        self,
        F: Composer[Any],
        queries_keys_values: Any,
        attention: Any,
        min_qkv: Any = None,
        max_qkv: Any = None,
        min_attention: Any = None,
        max_attention: Any = None,
    ) -> Any:
        return self.multiply(F, queries_keys_values, attention, min_qkv, max_qkv, min_attention, max_attention)


class _Layer(_Product):
    """A layer whose weight and bias come quantised."""

    ordinary: ClassVar[type[Operator]]

    def takes(self, name: str) -> bool:
        return "bias" not in name or not self.attributes()["no_bias"]

    def plain(self, F: Composer[Any], *tensors: Any) -> Any:
        return F(self.attributes_for(self.ordinary), *tensors)

    def compose(
        self,
        F: Composer[Any],
        data: Any,
        weight: Any,
        bias: Any = None,
        min_data: Any = None,
        max_data: Any = None,
        min_weight: Any = None,
        max_weight: Any = None,
        min_bias: Any = None,
        max_bias: Any = None,
    ) -> Any:
        return self.multiply(F, data, weight, bias, min_data, max_data, min_weight, max_weight, min_bias, max_bias)


@operator("_contrib_quantized_conv")
class QuantizedConvolution(_Layer, Convolution):
    """Convolution of quantised tensors, to int32."""

    ordinary = Convolution


@operator("_contrib_quantized_fully_connected")
class QuantizedFullyConnected(_Layer, FullyConnected):
    """FullyConnected on quantised tensors, to int32."""

    ordinary = FullyConnected
    truncates_bias = True


class _Fused(_Product):
    """Its subgraph is a chain that starts with an `ordinary` layer. The subgraph's variables are its tensors."""

    ordinary: ClassVar[type[Operator]]

    quantized: bool = False
    with_relu: bool = False

    def validate(self) -> None:
        require(len(self.subgraphs) == 1 and len(self.subgraphs[0].heads) == 1, "it needs a subgraph with one output")
        require(self.steps and type(self.steps[0].op) is self.ordinary, f"its subgraph has no {self.ordinary.name}")
        sources = [*self.steps[0].inputs, *(source for node in self.steps[1:] for source in node.inputs[1:])]
        readers = [*(node.inputs[:1] for node in self.steps[1:]), self.subgraphs[0].heads]
        is_chain = all(node.outputs == list(read) for node, read in zip(self.steps, readers))
        is_chain = is_chain and all(source.node.is_variable for source in sources)
        require(is_chain and len(sources) == self.tensor_count(0), "its subgraph does not match its attributes")

    @property
    def steps(self) -> list[Node]:
        return self.subgraphs[0].steps

    @property
    def has_bias(self) -> bool:
        return not self.steps[0].op.attributes()["no_bias"]

    def is_unsigned(self) -> bool:
        last = self.steps[-1].op
        return last.attributes().get("act_type", last.name) in _UNSIGNED

    def plain(self, F: Composer[Any], *tensors: Any) -> Any:
        return _run_chain(F, self.steps, *tensors)

    def filter(self, F: Composer[Any], data: Coded, weight: Any, bias: Any, by_channel: bool) -> tuple[Any, Coded]:
        """Apply the first layer with a real weight and bias, rounding them as oneDNN does. Also returns the weight."""
        reach = F.max(F.abs(weight), **{"axis": (0,), "exclude": True} if by_channel else {})
        if by_channel and bias is not None:  # a channel's weights give way, so that its bias fits in int32
            reach = F._maximum(reach, F.abs(bias) * data.scale(F) * (LEVELS[INT8] / _LARGEST_BIAS))
        filters = Coded.of(F, weight, -reach, reach, INT8)
        if by_channel and bias is not None:
            scale = data.scale(F) * filters.scale(F)
            bias = F(ToReals(), F(ToIntegers(dtype=INT32), bias, scale), scale)
        return F(self.steps[0].op.replace(no_bias=bias is None), data.real(F), filters.real(F), bias), filters


def _run_chain(F: Composer[Any], steps: Sequence[Node], x: Any, *others: Any) -> Any:
    for node in steps:
        count = len(node.inputs) - 1
        x, others = F(node.op, x, *others[:count]), others[count:]
    return x


@operator("_sg_mkldnn_fully_connected", "_sg_onednn_fully_connected")
class FusedFullyConnected(_Fused, _Layer):
    """FullyConnected, and perhaps a function of each element, as oneDNN fused and perhaps quantised them."""

    ordinary = FullyConnected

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

    def multiply(self, F: Composer[Any], *inputs: Any) -> Any:
        if not (self.quantized and self.channel_wise_quantize):
            return super().multiply(F, *inputs)
        data, weight, bias, *ends = inputs
        x = Coded(data, *ends[:2])
        out, filters = self.filter(F, x, weight, bias, by_channel=True)
        return self.finish(F, _run_chain(F, self.steps[1:], out), x, filters)


@operator("_sg_mkldnn_conv", "_sg_onednn_conv")
class FusedConvolution(_Fused):
    """Convolution, and perhaps BatchNorm, a sum and an activation, as oneDNN fused and perhaps quantised them."""

    ordinary = Convolution
    auxiliary = ("mean", "var")

    with_bn: bool = False
    with_act: bool = False
    with_sum: bool = False
    with_postsum_act: bool = False
    with_postsum_relu: bool = False

    def validate(self) -> None:
        super().validate()
        second = [type(node.op) for node in self.steps[1:2]]
        require(self.with_bn == (second == [BatchNorm]), "its subgraph does not match with_bn")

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
        F: Composer[Any],
        data: Any,
        weight: Any,
        bias: Any = None,
        gamma: Any = None,
        beta: Any = None,
        mean: Any = None,
        var: Any = None,
        sum: Any = None,
        data_min: Any = None,
        data_max: Any = None,
        sum_min: Any = None,
        sum_max: Any = None,
    ) -> Any:
        if not self.quantized:
            return self.multiply(F, data, weight, bias, gamma, beta, mean, var, sum)
        if self.with_bn:  # it is folded into the weight before that is rounded
            norm, zeros = self.steps[1].op.replace(axis=0), beta * 0
            weight = F(norm, weight, gamma, zeros, zeros, var)
            bias = F(norm, zeros if bias is None else bias, gamma, beta, mean, var)
        x = Coded(data, data_min, data_max)
        out, filters = self.filter(F, x, weight, bias, by_channel=self.is_calibrated)
        summands = [Coded(sum, sum_min, sum_max).real(F)] if self.with_sum else []
        return self.finish(F, _run_chain(F, self.steps[1 + self.with_bn :], out, *summands), x, filters)
