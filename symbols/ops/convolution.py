"""Convolution, transposed convolution and upsampling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, TypeVar

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import Array, Dim, Shape, SizeT, Type, product, static
from symbols.core.errors import ShapeError, require
from symbols.core.registry import Composer, Composite, Operator, TensorLike, operator, variant
from symbols.runtime import kernels

T = TypeVar("T")
Layout = Literal["NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC"]


def per_axis(name: str, values: Ints, rank: int, least: int) -> Ints:
    """Validate an attribute with one number for each spatial axis. `least` is both the minimum and the default."""
    require(len(values) in (0, rank), f"{name} {values} needs one number for each of the kernel's {rank} axes")
    require(all(value >= least for value in values), f"{name} {values} must be at least {least}")
    return values or (least,) * rank


def window_count(size: Dim, extent: int, stride: int, padding: int) -> Dim:
    """How many windows fit along an axis. `padding` is the total of both ends."""
    if isinstance(size, int) and size + padding < extent:
        raise ShapeError(f"the window of size {extent} is larger than the padded input of size {size + padding}")
    return (size + (padding - extent + stride)) // stride


def channel_axis(layout: Layout | None) -> int:
    return -1 if layout and layout.endswith("C") else 1


def spatial_axes(layout: Layout | None, ndim: int) -> range:
    return range(2, ndim) if channel_axis(layout) == 1 else range(1, ndim - 1)


class Sliding(Operator):
    """An operator that slides a window over one to three axes."""

    floats_only = True

    kernel: Ints
    stride: Ints = ()
    dilate: Ints = ()
    pad: Ints = ()

    def validate(self) -> None:
        require(1 <= len(self.kernel) <= 3, "kernel must have one to three axes")
        for name, least in (("kernel", 1), ("stride", 1), ("dilate", 1), ("pad", 0)):
            setattr(self, name, per_axis(name, getattr(self, name), len(self.kernel), least))

    @property
    def extents(self) -> list[int]:
        """The size of the dilated window along each axis."""
        return [(size - 1) * gap + 1 for size, gap in zip(self.kernel, self.dilate)]

    def output_sizes(self, sizes: Sequence[Dim]) -> list[Dim]:
        rows = zip(sizes, self.extents, self.stride, self.pad)
        return [window_count(size, extent, stride, 2 * pad) for size, extent, stride, pad in rows]

    def geometry(self, sizes: Ints) -> tuple[Sequence[int], ...]:
        return self.kernel, self.stride, self.dilate, self.pad, static(self.output_sizes(sizes))


@operator("im2col")
class ImageToColumns(Sliding):
    """Lays out the contents of each window as a column."""

    def infer(self, data: Type) -> Shape:
        batch, channels, *sizes = data.expect(None, None, *[None] * len(self.kernel))
        return batch, channels * math.prod(self.kernel), product(self.output_sizes(sizes))

    def run(self, data: Array) -> Array:
        return kernels.convolution.unfold(data, self.geometry(data.shape[2:]))


class _Sized(Operator):
    """The attribute that comes before the window's in col2im."""

    output_size: Ints


@operator("col2im")
class ColumnsToImage(Composite, Sliding, _Sized):
    """Adds each column to its window of an image of `output_size`: the transpose of `im2col`."""

    def validate(self) -> None:
        super().validate()
        require(len(self.output_size) == len(self.kernel), "attribute 'output_size' must be as long as 'kernel'")

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        require(data.ndim == 3, "input 'data' must have the axes (batch, channels * window, positions)")
        taps = math.prod(self.kernel)
        by_channel = F.Reshape(data, shape=(0, -4, -1, taps, 0))
        windows = F.Reshape(by_channel, shape=(-3, 0, *self.output_sizes(self.output_size)))
        # Each tap's filter has a single 1, at the tap's place in the window.
        filters = F.Reshape(F._eye(N=taps, dtype=data.dtype), shape=(taps, 1, *self.kernel))
        axes = zip(self.output_size, self.pad, self.extents, self.stride)
        uncovered = tuple((size + 2 * pad - extent) % stride for size, pad, extent, stride in axes)
        window = {name: getattr(self, name) for name in Sliding.fields()}
        images = F.Deconvolution(windows, filters, **window, adj=uncovered, num_filter=1)
        return F.reshape_like(images, by_channel, lhs_end=2, rhs_end=2)


@operator("Convolution", "_npx_convolution")
class Convolution(Sliding):
    """Convolution over one to three axes. In a channels-last layout, the weight has its channels last too."""

    num_filter: int
    num_group: int = 1
    no_bias: bool = False
    layout: Layout | None = None

    def validate(self) -> None:
        super().validate()
        require(self.num_filter > 0 and self.num_group > 0, "num_filter and num_group must be positive")
        require(self.num_filter % self.num_group == 0, "num_group must divide num_filter")
        require(
            not self.layout or len(self.layout) == len(self.kernel) + 2,
            "layout does not match the number of axes of kernel",
        )

    def takes(self, name: str) -> bool:
        return not self.no_bias

    def data_layout(self) -> str:
        layout = self.layout or "NC" + "DHW"[-len(self.kernel) :]
        return layout.replace("W", "T") if len(self.kernel) == 1 else layout

    def _arranged(self, first: T, channels: T, *sizes: T) -> tuple[T, ...]:
        return (first, channels, *sizes) if channel_axis(self.layout) == 1 else (first, *sizes, channels)

    def _input_channels(self, weight: Type) -> Dim:
        shape = weight.expect(*self._arranged(self.num_filter, None, *self.kernel))
        return shape[channel_axis(self.layout)] * self.num_group

    def infer(self, data: Type, weight: Type, bias: Type | None) -> Shape:
        if bias:
            bias.expect(self.num_filter)
        shape = list(data.expect(*self._arranged(None, self._input_channels(weight), *[None] * len(self.kernel))))
        channels = shape.pop(channel_axis(self.layout))
        if isinstance(channels, int) and (channels % self.num_group or not channels):
            raise ShapeError(f"{channels} channels cannot be split into {self.num_group} groups")
        return self._arranged(shape[0], self.num_filter, *self.output_sizes(shape[1:]))

    def run(self, data: Array, weight: Array, bias: Array | None = None) -> Array:
        axis = channel_axis(self.layout)
        out = self._filter(np.moveaxis(data, axis, 1), np.moveaxis(weight, axis, 1))
        if bias is not None:
            out += bias.reshape(-1, *[1] * len(self.kernel))
        return np.moveaxis(out, 1, axis)

    def _filter(self, data: Array, weight: Array) -> Array:
        return kernels.convolution.convolve(data, weight, self.num_group, self.geometry(data.shape[2:]))


variant(Convolution, "Convolution_v1")


class _Adjusted(Sliding):
    """A separate base class, so that Deconvolution's attributes are in the same order as in MXNet."""

    adj: Ints = ()
    target_shape: Ints = ()


@operator("Deconvolution", "_npx_deconvolution")
class Deconvolution(Convolution, _Adjusted):
    """Transposed convolution over one to three axes. A `target_shape` overrides `pad` and `adj`."""

    no_bias: bool = True

    def validate(self) -> None:
        super().validate()
        self.adj = per_axis("adj", self.adj, len(self.kernel), 0)
        self.target_shape = per_axis("target_shape", self.target_shape, len(self.kernel), 1) if self.has_target else ()
        require(self.has_target or all(map(int.__lt__, self.adj, self.stride)), "adj must be less than stride")

    @property
    def has_target(self) -> bool:
        return any(self.target_shape)

    def _input_channels(self, weight: Type) -> Dim:
        return weight.expect(*self._arranged(None, self.num_filter // self.num_group, *self.kernel))[0]

    def crops(self, sizes: Sequence[SizeT | int]) -> tuple[list[SizeT | int], list[SizeT | int]]:
        """How much is cropped from the full result at the start and at the end of each axis."""
        if not self.has_target:
            return list(self.pad), [pad - adj for pad, adj in zip(self.pad, self.adj)]
        rows = zip(sizes, self.stride, self.extents, self.target_shape)
        excess = [(size - 1) * stride + extent - target for size, stride, extent, target in rows]
        if any(isinstance(each, int) and each < 0 for each in excess):
            raise ShapeError(f"target_shape {self.target_shape} is too large for sizes {tuple(sizes)}")
        return [(each + 1) // 2 for each in excess], [each // 2 for each in excess]

    def output_sizes(self, sizes: Sequence[Dim]) -> list[Dim]:
        rows = zip(sizes, self.stride, self.extents, *self.crops(sizes))
        grown = [size * stride + (extent - stride - start - end) for size, stride, extent, start, end in rows]
        if any(isinstance(size, int) and size <= 0 for size in (*sizes, *grown)):
            raise ShapeError(f"the input size {tuple(sizes)} is too small: the output would be empty")
        return list(self.target_shape) or grown

    def _filter(self, data: Array, weight: Array) -> Array:
        sizes = data.shape[2:]
        geometry = self.kernel, self.stride, self.dilate, self.crops(sizes)[0], sizes
        return kernels.convolution.deconvolve(data, weight, self.num_group, geometry, static(self.output_sizes(sizes)))


@operator("UpSampling")
class UpSampling(Operator):
    """Enlarges images by an integer factor.

    `nearest` repeats pixels, and enlarges further inputs to the same size. `bilinear` is a transposed convolution.
    """

    scale: int
    num_filter: int = 0
    sample_type: Literal["bilinear", "nearest"]
    multi_input_mode: Literal["concat", "sum"] = "concat"

    def validate(self) -> None:
        require(self.scale > 0, "scale must be positive")
        require(
            self.sample_type == "nearest" or self.num_filter > 0,
            "bilinear upsampling needs num_filter, the number of channels",
        )

    def input_names(self) -> list[str]:
        return ["data", "weight"] if self.sample_type == "bilinear" else []

    def deconvolution(self) -> Deconvolution:
        kernel, stride, pad = ((each, each) for each in (2 * self.scale - self.scale % 2, self.scale, self.scale // 2))
        return Deconvolution(
            kernel=kernel, stride=stride, pad=pad, num_filter=self.num_filter, num_group=self.num_filter
        )

    def infer(self, *data: Type) -> Shape:
        if self.sample_type == "bilinear":
            data[0].expect(None, self.num_filter, None, None)
            return self.deconvolution().result_shapes(*data)[0]
        batch, channels, *sizes = data[0].expect(None, None, None, None)
        height, width = (size * self.scale for size in sizes)
        for each in data[1:]:
            shape = each.expect(batch, channels if self.multi_input_mode == "sum" else None, None, None)
            channels += shape[1] if self.multi_input_mode == "concat" else 0
            if each.is_static and data[0].is_static:
                factor = height // (shape[2] or 1)
                require(
                    (shape[2] * factor, shape[3] * factor) == (height, width),
                    f"{each.name} cannot be enlarged to {height} x {width} by an integer factor",
                )
        return batch, channels, height, width

    def run(self, *data: Array) -> Array:
        if self.sample_type == "bilinear":
            return self.deconvolution().run(*data)
        factors = [self.scale, *(data[0].shape[2] * self.scale // (x.shape[2] or 1) for x in data[1:])]
        parts = [x.repeat(factor, 3).repeat(factor, 2) for x, factor in zip(data, factors)]
        return np.concatenate(parts, 1) if self.multi_input_mode == "concat" else sum(parts[1:], parts[0])
