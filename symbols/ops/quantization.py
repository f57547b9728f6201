"""Quantised tensors, and the operators that convert and rearrange them.

A quantised tensor travels as three: integers, a minimum and a maximum. The largest integer stands for the larger
magnitude of the two, and 0 for 0. Each operator here turns its integers into real numbers, applies the ordinary
operator and rounds again, which is also the form in which ONNX runtimes look for what they can do in integers.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from symbols.core.dims import FLOAT32, INT32, Array, DType, Shape, Type
from symbols.core.errors import require
from symbols.core.registry import Composer, Composite, Operator, operator
from symbols.ops.activation import Activation
from symbols.ops.normalization import BatchNorm
from symbols.ops.pooling import Pooling

INT8, UINT8 = np.dtype("int8"), np.dtype("uint8")

# What the end of a range maps to. oneDNN's operators put it half a step past the largest integer; older ones do not.
LEVELS = {INT8: 127.5, UINT8: 255.5, INT32: 2.0**31}
_LEAST_REACH = 2.0**-24  # keeps the scale of an all-zero tensor finite
_RANGE_NAME = re.compile("(^|_)(min|max)(_|$)")
_SHAPES_ONLY = Composer[Type](lambda op, *inputs: [Type(shape) for shape in op.result_shapes(*inputs)])


class _Scaling(Operator):
    """A step of the compositions. Its `scale` is one number, or one for each index along axis 0."""

    any_dtype = ("data",)

    def infer(self, data: Type, scale: Type) -> Shape:
        return data.shape


class ToIntegers(_Scaling):
    """`data * scale`, rounded half to even, and saturated."""

    name = "quantization"

    dtype: DType

    def run(self, data: Array, scale: Array) -> Array:
        limits = np.iinfo(self.dtype)
        return np.rint((data.T * scale).T, dtype=np.float64).clip(limits.min, limits.max)


class ToReals(_Scaling):
    """`data / scale`."""

    name = "dequantization"
    is_foldable = False

    leaves_integers: bool = False
    """Whether the layers that follow were left unquantised, so that no runtime should round their weights."""

    def run(self, data: Array, scale: Array) -> Array:
        return (data.T.astype(FLOAT32) * (1 / scale)).T


def reach_of(F: Composer[Any], low: Any, high: Any) -> Any:
    """The magnitude that a range's largest integer stands for."""
    return F._maximum_scalar(F._maximum(F.abs(low), F.abs(high)), scalar=_LEAST_REACH)


class Coded(NamedTuple):
    """A quantised tensor, in arrays or in ONNX values."""

    integers: Any
    low: Any
    high: Any

    @classmethod
    def of(cls, F: Composer[Any], x: Any, low: Any, high: Any, dtype: DType, levels: float | None = None) -> Self:
        scale = (levels or LEVELS[dtype]) / reach_of(F, low, high)
        return cls(F(ToIntegers(dtype=dtype), x, scale), low, high)

    def reach(self, F: Composer[Any]) -> Any:
        return reach_of(F, self.low, self.high)

    def scale(self, F: Composer[Any]) -> Any:
        return LEVELS[self.integers.dtype] / self.reach(F)

    def real(self, F: Composer[Any]) -> Any:
        return F(ToReals(), self.integers, self.scale(F))


def expect_integers(*tensors: Type) -> DType:
    """Check quantised inputs, and return the type that can hold them all."""
    for each in tensors:
        require(each.default_dtype(INT8) in (INT8, UINT8), f"{each.name} holds {each.dtype}, and not int8 or uint8")
    return UINT8 if all(each.dtype == UINT8 for each in tensors) else INT8


class Quantized(Composite):
    """An operator whose inputs are tensors and then their ranges, and whose result has a range unless it is real."""

    plain: ClassVar[Callable[..., Any]]
    """The same computation on real tensors, as `plain(F, *tensors)`. It gives the shape too."""

    def output_count(self) -> int:
        return 3

    def output_names(self) -> Sequence[str]:
        return ["output", "min_output", "max_output"][: self.output_count()]

    def tensor_count(self, inputs: int) -> int:
        return sum(not _RANGE_NAME.search(name) for name in self.input_names())

    def split(self, inputs: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """The tensors that are there, and the ends of the ranges."""
        present = [each for each in inputs if each is not None]
        count = self.tensor_count(len(present))
        return present[:count], present[count:]

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        """Check and fill in the tensors' element types, and return the result's."""
        return expect_integers(*tensors)

    def infer_dtype(self, *inputs: Type | None) -> list[DType]:
        tensors, ends = self.split(inputs)
        for each in ends:
            each.expect_dtype(FLOAT32)
        return [self.result_dtype(tensors), FLOAT32, FLOAT32][: self.output_count()]

    def infer(self, *inputs: Any, **_: Any) -> Any:
        tensors, ends = self.split(inputs)
        for each in ends:
            each.expect(1)
        return [self.plain(_SHAPES_ONLY, *tensors).shape, (1,), (1,)][: self.output_count()]

    def attributes_for(self, other: type[Operator]) -> Operator:
        """The ordinary operator with this one's attributes."""
        return other(**{name: getattr(self, name) for name in other.fields()})


class Calibrated(Quantized):
    """An operator whose result's range may have been measured beforehand."""

    min_calib_range: float | None = None
    max_calib_range: float | None = None

    @property
    def is_calibrated(self) -> bool:
        return self.min_calib_range is not None and self.max_calib_range is not None

    def calibration(self, F: Composer[Any]) -> list[Any]:
        ends = self.min_calib_range, self.max_calib_range
        return [F._full(shape=(1,), dtype=FLOAT32, value=end) for end in ends]


class _Conversion(Quantized):
    def output_names(self) -> Sequence[str]:
        return Operator.output_names(self)

    def plain(self, F: Composer[Any], data: Any) -> Any:
        return data

    def converted(self, F: Composer[Any], x: Any, low: Any, high: Any, dtype: DType, levels: float) -> list[Any]:
        if dtype == INT8:
            high = reach_of(F, low, high)
            low = -high
        return list(Coded.of(F, x, low, high, dtype, levels))


@operator("_contrib_quantize")
class Quantize(_Conversion):
    """Rounds real numbers to 8 bits, for a range that is given as inputs. As in oneDNN, 0 stays 0 in uint8 too."""

    out_type: Literal["int8", "uint8"] = "uint8"

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        tensors[0].expect_dtype(FLOAT32)
        return np.dtype(self.out_type)

    def compose(self, F: Composer[Any], data: Any, min_range: Any, max_range: Any) -> Any:
        return self.converted(F, data, min_range, max_range, np.dtype(self.out_type), np.iinfo(self.out_type).max)


class _Typed(Operator):
    out_type: Literal["auto", "int8", "uint8"] = "int8"


class _MeasuredConversion(_Conversion, Calibrated, _Typed):
    @property
    def target(self) -> DType:
        is_positive = self.is_calibrated and (self.min_calib_range or 0) >= 0
        return UINT8 if self.out_type == "uint8" or (self.out_type == "auto" and is_positive) else INT8

    def range_of(self, F: Composer[Any], x: Any) -> list[Any]:
        return self.calibration(F) if self.is_calibrated else [F.min(x), F.max(x)]


@operator("_contrib_quantize_v2")
class QuantizeV2(_MeasuredConversion):
    """Rounds real numbers to 8 bits, for their calibrated range or else their own. Integers pass through."""

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        require(tensors[0].default_dtype(FLOAT32) in (FLOAT32, self.target), f"it takes float32 or {self.target}")
        return self.target

    def compose(self, F: Composer[Any], data: Any) -> Any:
        levels = LEVELS[self.target]
        if data.dtype == FLOAT32:
            low, high = self.range_of(F, data)
            return self.converted(F, data, low, high, self.target, levels)
        as_they_are = self.replace(min_calib_range=-levels * (self.target == INT8), max_calib_range=levels)
        return [data, *(self if self.is_calibrated else as_they_are).calibration(F)]


@operator("_contrib_requantize")
class Requantize(_MeasuredConversion):
    """Rounds int32 sums to 8 bits, for their calibrated range or else their own."""

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        tensors[0].expect_dtype(INT32)
        return self.target

    def compose(self, F: Composer[Any], data: Any, min_range: Any, max_range: Any) -> Any:
        x = Coded(data, min_range, max_range).real(F)
        reach = reach_of(F, *self.range_of(F, x))
        return self.converted(F, x, reach * 0, reach, self.target, np.iinfo(self.target).max)


@operator("_contrib_dequantize")
class Dequantize(_Conversion):
    """The real numbers that a quantised tensor stands for."""

    out_type: Literal["float32"] = "float32"

    def output_count(self) -> int:
        return 1

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        expect_integers(*tensors)
        return FLOAT32

    def compose(self, F: Composer[Any], data: Any, min_range: Any, max_range: Any) -> Any:
        return F(ToReals(leaves_integers=True), data, Coded(data, min_range, max_range).scale(F))


class _InSameRange(Quantized):
    """An operator whose result stays within the range of its data."""

    ordinary: ClassVar[type[Operator]]

    def plain(self, F: Composer[Any], data: Any) -> Any:
        return F(self.attributes_for(self.ordinary), data)

    def compose(self, F: Composer[Any], data: Any, min_data: Any, max_data: Any) -> Any:
        # With a scale of 1, a mean that falls half way between two integers does so exactly, in every runtime.
        one = F._full(shape=(1,), dtype=FLOAT32, value=1.0)
        return [F(ToIntegers(dtype=data.dtype), self.plain(F, F(ToReals(), data, one)), one), min_data, max_data]


@operator("_contrib_quantized_pooling")
class QuantizedPooling(_InSameRange, Pooling):
    """Max or average pooling of a quantised tensor."""

    ordinary = Pooling

    def validate(self) -> None:
        super().validate()
        require(self.pool_type in ("max", "avg"), "only max and avg pooling are quantised")


@operator("_contrib_quantized_act")
class QuantizedActivation(_InSameRange):
    """ReLU on a quantised tensor."""

    ordinary = Activation

    act_type: Literal["relu"]


@operator("_contrib_quantized_flatten")
class QuantizedFlatten(Quantized):
    """Flatten for a quantised tensor."""

    def plain(self, F: Composer[Any], data: Any) -> Any:
        return F.Flatten(data)

    def compose(self, F: Composer[Any], data: Any, min_data: Any, max_data: Any) -> Any:
        return [self.plain(F, data), min_data, max_data]


@operator("_contrib_quantized_embedding")
class QuantizedEmbedding(Quantized):
    """Looks up rows of a quantised weight."""

    input_dim: int
    output_dim: int
    dtype: DType = FLOAT32

    def index_limits(self, *inputs: Type) -> dict[str, Any]:
        return {"data": self.input_dim}

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        return expect_integers(tensors[1])

    def plain(self, F: Composer[Any], data: Any, weight: Any) -> Any:
        return F.Embedding(data, weight, input_dim=self.input_dim, output_dim=self.output_dim, dtype=INT8)

    def compose(self, F: Composer[Any], data: Any, weight: Any, min_weight: Any, max_weight: Any) -> Any:
        return [self.plain(F, data, weight), min_weight, max_weight]


@operator("_contrib_quantized_concat")
class QuantizedConcat(Quantized):
    """Joins quantised tensors, in a range that covers them all. Their ranges follow them, in pairs."""

    dim: int = 1

    def tensor_count(self, inputs: int) -> int:
        require(inputs % 3 == 0, "each tensor needs a minimum and a maximum")
        return inputs // 3

    def plain(self, F: Composer[Any], *data: Any) -> Any:
        return F.Concat(*data, dim=self.dim)

    def compose(self, F: Composer[Any], *data: Any) -> Any:
        tensors, ends = self.split(data)
        joined = self.plain(F, *(Coded(*each).real(F) for each in zip(tensors, ends[::2], ends[1::2])))
        low = F._minimum_scalar(functools.reduce(F._minimum, ends[::2]), scalar=0)
        high = F._maximum_scalar(functools.reduce(F._maximum, ends[1::2]), scalar=0)
        return list(Coded.of(F, joined, low, high, self.result_dtype([Type(dtype=x.dtype) for x in tensors])))


@operator("_contrib_quantized_elemwise_add")
class QuantizedAdd(Calibrated):
    """The sum of quantised tensors: 8 bits if it was calibrated, else int32."""

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        common = expect_integers(*tensors)
        return common if self.is_calibrated else INT32

    def plain(self, F: Composer[Any], lhs: Any, rhs: Any) -> Any:
        return F.elemwise_add(lhs, rhs)

    def compose(
        self, F: Composer[Any], lhs: Any, rhs: Any, lhs_min: Any, lhs_max: Any, rhs_min: Any, rhs_max: Any
    ) -> Any:
        a, b = Coded(lhs, lhs_min, lhs_max), Coded(rhs, rhs_min, rhs_max)
        reach = a.reach(F) + b.reach(F)
        low, high = self.calibration(F) if self.is_calibrated else (-reach, reach)
        dtype = self.result_dtype([Type(dtype=x.dtype) for x in (lhs, rhs)])
        return list(Coded.of(F, self.plain(F, a.real(F), b.real(F)), low, high, dtype))


@operator("_contrib_quantized_batch_norm")
class QuantizedBatchNorm(Calibrated, BatchNorm):
    """BatchNorm from a quantised tensor to int8. It must have been calibrated."""

    def validate(self) -> None:
        require(self.is_calibrated, "it needs min_calib_range and max_calib_range")
        require(not self.output_mean_var, "it has no output_mean_var")

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        expect_integers(tensors[0])
        return INT8

    def plain(self, F: Composer[Any], *tensors: Any) -> Any:
        return F(self.attributes_for(BatchNorm), *tensors)

    def compose(
        self,
        F: Composer[Any],
        data: Any,
        gamma: Any,
        beta: Any,
        moving_mean: Any,
        moving_var: Any,
        min_data: Any,
        max_data: Any,
    ) -> Any:
        x = Coded(data, min_data, max_data)
        if data.dtype == UINT8:  # oneDNN normalises only signed integers
            x = Coded.of(F, x.real(F), min_data, max_data, INT8)
        out = self.plain(F, x.real(F), gamma, beta, moving_mean, moving_var)
        low, high = self.calibration(F)
        return list(Coded.of(F, out, low, high, INT8))
