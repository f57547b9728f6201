"""Layers that only forks of MXNet had, and that published checkpoints use."""

from __future__ import annotations

from typing import Literal

from symbols.core.dims import FLOAT32, DType, Shape, Type, product
from symbols.core.errors import require
from symbols.core.registry import Composer, Composite, Results, TensorLike, operator
from symbols.ops.convolution import Convolution
from symbols.ops.normalization import BatchNorm


@operator("ChannelwiseConvolution")
class ChannelwiseConvolution(Convolution):
    """The depthwise convolution of CRU-Net's fork: a `Convolution` with one group for each channel."""


@operator("Scale")
class Scale(Composite):
    """The learned factor of early SSD models: one in all, one for each channel in `spatial` mode, or one for each pixel
    in `channel` mode."""

    weight_inputs = ("scale",)

    mode: Literal["channel", "instance", "spatial"] = "instance"

    def infer(self, data: Type, scale: Type) -> Shape:
        require(data.ndim >= 2, "input 'data' must have a batch axis and a channel axis")
        scale.expect({"instance": 1, "spatial": data.shape[1], "channel": product(data.shape[2:])}[self.mode])
        return data.shape

    def compose(self, F: Composer, data: TensorLike, scale: TensorLike) -> TensorLike:
        if self.mode == "channel":
            return F.broadcast_mul(data, F.reshape_like(scale, data, rhs_begin=2))
        return F.broadcast_mul(data, F.Reshape(scale, shape=(-1,) + (1,) * (data.ndim - 2)))


@operator("BatchNormAddRelu")
class BatchNormAddRelu(Composite, BatchNorm):
    """BatchNorm, then the sum with `addend`, then ReLU, from NVIDIA's fork."""

    def infer_dtype(self, data: Type, *others: Type) -> list[DType]:
        gamma, beta, addend, moving_mean, moving_var = others
        dtypes = super().infer_dtype(data, gamma, beta, moving_mean, moving_var)
        addend.expect_dtype(data.dtype)
        return dtypes

    def compose(
        self,
        F: Composer,
        data: TensorLike,
        gamma: TensorLike,
        beta: TensorLike,
        addend: TensorLike,
        moving_mean: TensorLike,
        moving_var: TensorLike,
    ) -> Results:
        norm = BatchNorm(**self.attributes()).replace(output_mean_var=True)
        # The fork's kernel does not round to float16 before the sum.
        data, addend = (F.amp_cast(x, dtype=FLOAT32) for x in (data, addend))
        normalized, *moments = F(norm, data, gamma, beta, moving_mean, moving_var)
        return [F.relu(F.elemwise_add(normalized, addend)), *moments][: self.output_count()]
