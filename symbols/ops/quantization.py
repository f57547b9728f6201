"""Quantised tensors, and the operators that convert and rearrange them.

A quantised tensor is three tensors: the integers, a minimum and a maximum. The largest integer represents the larger of
the two magnitudes, and 0 represents 0. Each operator here dequantises its inputs, applies the floating-point operator
and quantises the result. ONNX runtimes recognise this pattern (QDQ) and replace it with integer kernels.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np

from symbols.core.dims import FLOAT32, INT32, Array, Dim, DType, Shape, Type
from symbols.core.errors import require
from symbols.core.registry import Composer, Composite, Operator, Results, TensorLike, operator
from symbols.ops.activation import Activation
from symbols.ops.normalization import BatchNorm
from symbols.ops.pooling import Pooling

T = TypeVar("T")

INT8, UINT8 = np.dtype("int8"), np.dtype("uint8")

# What the end of a range maps to. oneDNN's operators put it half a step past the largest integer; older ones do not.
LEVELS = {INT8: 127.5, UINT8: 255.5, INT32: 2.0**31}
_MIN_MAGNITUDE = 2.0**-24  # keeps the scale of an all-zero tensor finite
_RANGE_NAME = re.compile("(^|_)(min|max)(_|$)")
_SHAPES_ONLY = Composer[Type](lambda op, *inputs: [Type(shape) for shape in op.result_shapes(*inputs)])


class _Scaling(Operator):
    """Base class of quantising and dequantising. `scale` is one number, or one for each index along axis 0."""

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


def max_magnitude(F: Composer, low: TensorLike, high: TensorLike) -> TensorLike:
    """The real magnitude that the largest integer of a range represents."""
    return F._maximum_scalar(F._maximum(F.abs(low), F.abs(high)), scalar=_MIN_MAGNITUDE)


class QTensor(NamedTuple):
    """A quantised tensor with its range."""

    integers: TensorLike
    low: TensorLike
    high: TensorLike

    @classmethod
    def of(
        cls, F: Composer, x: TensorLike, low: TensorLike, high: TensorLike, dtype: DType, levels: float | None = None
    ) -> Self:
        scale = (levels or LEVELS[dtype]) / max_magnitude(F, low, high)
        return cls(F(ToIntegers(dtype=dtype), x, scale), low, high)

    def magnitude(self, F: Composer) -> TensorLike:
        return max_magnitude(F, self.low, self.high)

    def scale(self, F: Composer) -> TensorLike:
        return LEVELS[self.integers.dtype] / self.magnitude(F)

    def dequantize(self, F: Composer) -> TensorLike:
        return F(ToReals(), self.integers, self.scale(F))


def expect_integers(*tensors: Type) -> DType:
    """Check quantised inputs, and return the type that can hold them all."""
    for each in tensors:
        require(each.default_dtype(INT8) in (INT8, UINT8), f"{each.name} must be int8 or uint8, not {each.dtype}")
    return UINT8 if all(each.dtype == UINT8 for each in tensors) else INT8


class Quantized(Composite):
    """Base class. The inputs are tensors followed by their ranges. A quantised result is followed by its range."""

    in_float: ClassVar[Callable[..., Any]]
    """The same computation in floating point, as `in_float(F, *tensors)`. Shape inference also uses it."""

    def output_count(self) -> int:
        return 3

    def output_names(self) -> Sequence[str]:
        return ["output", "min_output", "max_output"][: self.output_count()]

    def tensor_count(self, inputs: int) -> int:
        return sum(not _RANGE_NAME.search(name) for name in self.input_names())

    def split(self, inputs: Sequence[T | None]) -> tuple[list[T], list[T]]:
        """Separate the inputs that are present into tensors and the minima and maxima of their ranges."""
        present = [each for each in inputs if each is not None]
        count = self.tensor_count(len(present))
        return present[:count], present[count:]

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        """Check and fill in the tensors' element types, and return the result's."""
        return expect_integers(*tensors)

    def infer_dtype(self, *inputs: Type | None) -> list[DType]:
        tensors, bounds = self.split(inputs)
        for each in bounds:
            each.expect_dtype(FLOAT32)
        return [self.result_dtype(tensors), FLOAT32, FLOAT32][: self.output_count()]

    def infer(self, *inputs: Any, **_: Any) -> Any:
        tensors, bounds = self.split(inputs)
        for each in bounds:
            each.expect(1)
        return [self.in_float(_SHAPES_ONLY, *tensors).shape, (1,), (1,)][: self.output_count()]

    def attributes_for(self, other: type[Operator]) -> Operator:
        """The floating-point operator with this one's attributes."""
        return other(**{name: getattr(self, name) for name in other.fields()})


class Calibrated(Quantized):
    """An operator whose result's range may have been measured beforehand."""

    min_calib_range: float | None = None
    max_calib_range: float | None = None

    @property
    def is_calibrated(self) -> bool:
        return self.min_calib_range is not None and self.max_calib_range is not None

    def calibration(self, F: Composer) -> list[TensorLike]:
        bounds = self.min_calib_range, self.max_calib_range
        return [F._full(shape=(1,), value=end) for end in bounds]


class _Conversion(Quantized):
    def output_names(self) -> Sequence[str]:
        return Operator.output_names(self)

    def in_float(self, F: Composer, data: TensorLike) -> TensorLike:
        return data

    def converted(
        self, F: Composer, x: TensorLike, low: TensorLike, high: TensorLike, dtype: DType, levels: float
    ) -> list[TensorLike]:
        if dtype == INT8:
            high = max_magnitude(F, low, high)
            low = -high
        return list(QTensor.of(F, x, low, high, dtype, levels))


@operator("_contrib_quantize")
class Quantize(_Conversion):
    """Rounds real numbers to 8 bits, for a range that is given as inputs. As in oneDNN, 0 stays 0 in uint8 too."""

    out_type: Literal["int8", "uint8"] = "uint8"

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        tensors[0].expect_dtype(FLOAT32)
        return np.dtype(self.out_type)

    def compose(self, F: Composer, data: TensorLike, min_range: TensorLike, max_range: TensorLike) -> Results:
        return self.converted(F, data, min_range, max_range, np.dtype(self.out_type), np.iinfo(self.out_type).max)


class _Typed(Operator):
    out_type: Literal["auto", "int8", "uint8"] = "int8"


class _MeasuredConversion(_Conversion, Calibrated, _Typed):
    @property
    def target(self) -> DType:
        is_positive = self.is_calibrated and (self.min_calib_range or 0) >= 0
        return UINT8 if self.out_type == "uint8" or (self.out_type == "auto" and is_positive) else INT8

    def range_of(self, F: Composer, x: TensorLike) -> list[TensorLike]:
        return self.calibration(F) if self.is_calibrated else [F.min(x), F.max(x)]


@operator("_contrib_quantize_v2")
class QuantizeV2(_MeasuredConversion):
    """Rounds real numbers to 8 bits, for their calibrated range or else their own. Integers pass through."""

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        require(tensors[0].default_dtype(FLOAT32) in (FLOAT32, self.target), f"data must be float32 or {self.target}")
        return self.target

    def compose(self, F: Composer, data: TensorLike) -> Results:
        levels = LEVELS[self.target]
        if data.dtype == FLOAT32:
            low, high = self.range_of(F, data)
            return self.converted(F, data, low, high, self.target, levels)
        full_range = self.replace(min_calib_range=-levels * (self.target == INT8), max_calib_range=levels)
        return [data, *(self if self.is_calibrated else full_range).calibration(F)]


@operator("_contrib_requantize")
class Requantize(_MeasuredConversion):
    """Rounds int32 sums to 8 bits, for their calibrated range or else their own."""

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        tensors[0].expect_dtype(INT32)
        return self.target

    def compose(self, F: Composer, data: TensorLike, min_range: TensorLike, max_range: TensorLike) -> Results:
        x = QTensor(data, min_range, max_range).dequantize(F)
        magnitude = max_magnitude(F, *self.range_of(F, x))
        return self.converted(F, x, magnitude * 0, magnitude, self.target, np.iinfo(self.target).max)


@operator("_contrib_dequantize")
class Dequantize(_Conversion):
    """Converts a quantised tensor to float32."""

    out_type: Literal["float32"] = "float32"

    def output_count(self) -> int:
        return 1

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        expect_integers(*tensors)
        return FLOAT32

    def compose(self, F: Composer, data: TensorLike, min_range: TensorLike, max_range: TensorLike) -> Results:
        return F(ToReals(leaves_integers=True), data, QTensor(data, min_range, max_range).scale(F))


class _InSameRange(Quantized):
    """An operator whose result stays within the range of its data."""

    float_operator: ClassVar[type[Operator]]

    def in_float(self, F: Composer, data: TensorLike) -> TensorLike:
        return F(self.attributes_for(self.float_operator), data)

    def compose(self, F: Composer, data: TensorLike, min_data: TensorLike, max_data: TensorLike) -> Results:
        # With a scale of 1, a mean that falls half way between two integers does so exactly, in every runtime.
        one = F._ones(shape=(1,))
        return [F(ToIntegers(dtype=data.dtype), self.in_float(F, F(ToReals(), data, one)), one), min_data, max_data]


@operator("_contrib_quantized_pooling")
class QuantizedPooling(_InSameRange, Pooling):
    """Max or average pooling of a quantised tensor."""

    float_operator = Pooling

    def validate(self) -> None:
        super().validate()
        require(self.pool_type in ("max", "avg"), "pool_type must be 'max' or 'avg' for quantised pooling")


@operator("_contrib_quantized_act")
class QuantizedActivation(_InSameRange):
    """ReLU on a quantised tensor."""

    float_operator = Activation

    act_type: Literal["relu"]


@operator("_contrib_quantized_flatten")
class QuantizedFlatten(Quantized):
    """Flatten for a quantised tensor."""

    def in_float(self, F: Composer, data: TensorLike) -> TensorLike:
        return F.Flatten(data)

    def compose(self, F: Composer, data: TensorLike, min_data: TensorLike, max_data: TensorLike) -> Results:
        return [self.in_float(F, data), min_data, max_data]


@operator("_contrib_quantized_embedding")
class QuantizedEmbedding(Quantized):
    """Looks up rows of a quantised weight."""

    input_dim: int
    output_dim: int
    dtype: DType = FLOAT32

    def index_limits(self, *inputs: Type) -> dict[str, Dim]:
        return {"data": self.input_dim}

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        return expect_integers(tensors[1])

    def in_float(self, F: Composer, data: TensorLike, weight: TensorLike) -> TensorLike:
        return F.Embedding(data, weight, input_dim=self.input_dim, output_dim=self.output_dim)

    def compose(
        self, F: Composer, data: TensorLike, weight: TensorLike, min_weight: TensorLike, max_weight: TensorLike
    ) -> Results:
        return [self.in_float(F, data, weight), min_weight, max_weight]


@operator("_contrib_quantized_concat")
class QuantizedConcat(Quantized):
    """Joins quantised tensors, in a range that covers them all. Their ranges follow them, in pairs."""

    dim: int = 1

    def tensor_count(self, inputs: int) -> int:
        require(inputs % 3 == 0, "each tensor needs a minimum and a maximum")
        return inputs // 3

    def in_float(self, F: Composer, *data: TensorLike) -> TensorLike:
        return F.Concat(*data, dim=self.dim)

    def compose(self, F: Composer, *data: TensorLike) -> Results:
        tensors, bounds = self.split(data)
        joined = self.in_float(F, *(QTensor(*each).dequantize(F) for each in zip(tensors, bounds[::2], bounds[1::2])))
        low = F._minimum_scalar(functools.reduce(F._minimum, bounds[::2]), scalar=0)
        high = F._maximum_scalar(functools.reduce(F._maximum, bounds[1::2]), scalar=0)
        return list(QTensor.of(F, joined, low, high, self.result_dtype([Type(dtype=x.dtype) for x in tensors])))


@operator("_contrib_quantized_elemwise_add")
class QuantizedAdd(Calibrated):
    """The sum of quantised tensors: 8 bits if it was calibrated, else int32."""

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        common = expect_integers(*tensors)
        return common if self.is_calibrated else INT32

    def in_float(self, F: Composer, lhs: TensorLike, rhs: TensorLike) -> TensorLike:
        return F.elemwise_add(lhs, rhs)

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
        a, b = QTensor(lhs, lhs_min, lhs_max), QTensor(rhs, rhs_min, rhs_max)
        magnitude = a.magnitude(F) + b.magnitude(F)
        low, high = self.calibration(F) if self.is_calibrated else (-magnitude, magnitude)
        dtype = self.result_dtype([Type(dtype=x.dtype) for x in (lhs, rhs)])
        return list(QTensor.of(F, self.in_float(F, a.dequantize(F), b.dequantize(F)), low, high, dtype))


@operator("_contrib_quantized_batch_norm")
class QuantizedBatchNorm(Calibrated, BatchNorm):
    """BatchNorm from a quantised tensor to int8. It must have been calibrated."""

    def validate(self) -> None:
        require(self.is_calibrated, "min_calib_range and max_calib_range are missing; calibrate the model")
        require(not self.output_mean_var, "output_mean_var is not supported for quantised tensors")

    def result_dtype(self, tensors: Sequence[Type]) -> DType:
        expect_integers(tensors[0])
        return INT8

    def in_float(self, F: Composer, *tensors: TensorLike) -> TensorLike:
        return F(self.attributes_for(BatchNorm), *tensors)

    def compose(
        self,
        F: Composer,
        data: TensorLike,
        gamma: TensorLike,
        beta: TensorLike,
        moving_mean: TensorLike,
        moving_var: TensorLike,
        min_data: TensorLike,
        max_data: TensorLike,
    ) -> Results:
        x = QTensor(data, min_data, max_data)
        if data.dtype == UINT8:  # oneDNN normalises only signed integers
            x = QTensor.of(F, x.dequantize(F), min_data, max_data, INT8)
        out = self.in_float(F, x.dequantize(F), gamma, beta, moving_mean, moving_var)
        low, high = self.calibration(F)
        return list(QTensor.of(F, out, low, high, INT8))
