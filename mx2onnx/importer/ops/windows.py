"""Convolution and pooling. MXNet only pads symmetrically, so other padding becomes a separate node."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Literal

import numpy as np

from mx2onnx.importer.context import Context
from mx2onnx.importer.registry import imports
from mx2onnx.importer.tensor import Tensor
from symbols.core.attrs import Ints
from symbols.core.errors import UnsupportedError, require
from symbols.ops.convolution import per_axis

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


class Window:
    """The attributes that the operators here share, with their defaults filled in."""

    def __init__(
        self, g: Context, x: Tensor, kernel: Ints, strides: Ints, dilations: Ints, pads: Ints, auto_pad: AutoPad
    ) -> None:
        if not 1 <= len(kernel) <= 3:
            raise UnsupportedError(f"{len(kernel)} spatial axes")
        self.g, self.rank = g, len(kernel)
        self.kernel = per_axis("kernel_shape", kernel, self.rank, 1)
        self.strides = per_axis("strides", strides, self.rank, 1)
        self.dilations = per_axis("dilations", dilations, self.rank, 1)
        self.extents = (np.array(kernel) - 1) * self.dilations + 1
        self.auto_pad = auto_pad
        self.pads = g.tensor(per_axis("pads", pads if auto_pad == "NOTSET" else (), 2 * self.rank, 0))
        """The padding at the start of each axis, and then at the end."""
        if auto_pad.startswith("SAME"):
            beyond = 0 if max(self.strides) == 1 else (g.Shape(x, 2) - 1) % self.strides
            self.share(g.tensor(self.extents - 1) - beyond)

    def share(self, total: Tensor) -> None:
        """Split the padding of each axis between its ends."""
        total = self.g.Max(total, 0)
        halves = [total // 2, total - total // 2]
        self.pads = self.g.Concat(*(halves if self.auto_pad == "SAME_UPPER" else halves[::-1]), axis=0)

    @property
    def even_pads(self) -> list[int] | None:
        """The padding of each axis, if it is known and both ends have the same."""
        pads = self.pads.entries().tolist()
        return pads[: self.rank] if self.pads.const is not None and pads[: self.rank] == pads[self.rank :] else None

    def padded(self, x: Tensor, pads: Tensor, fill: float = 0) -> Tensor:
        return self.g.Pad(x, pads, x.like(fill), range(2, x.ndim))

    def attributes(self, x: Tensor) -> tuple[Tensor, Mapping[str, object]]:
        """The data and the attributes for one of MXNet's convolutions."""
        settings = {"kernel": self.kernel, "stride": self.strides, "dilate": self.dilations, "pad": self.even_pads}
        return x if self.even_pads else self.padded(x, self.pads), settings

    def overhangs(self, ceil_mode: bool) -> Tensor:
        """The extra padding that has the effect of `ceil_mode`, whose last window never starts in the padding."""
        if not ceil_mode or self.auto_pad.startswith("SAME"):
            return self.g.tensor([0] * 2 * self.rank)
        room = self.extents - 1 - self.pads.entries()[self.rank :].astype(int)
        if room.min() < 0:
            raise UnsupportedError("ceil_mode with padding as wide as the window")
        return self.g.Concat([0] * self.rank, np.minimum(np.subtract(self.strides, 1), room), axis=0)

    def native_pooling(self, ceil_mode: bool) -> dict[str, object] | None:
        """The attributes with which MXNet's Pooling has exactly these windows, or None if there are none."""
        pads = self.even_pads
        if not pads or max(self.dilations) > 1:
            return None
        is_full = ceil_mode and not self.auto_pad.startswith("SAME")
        if is_full and np.any(np.add(pads, self.strides) > self.kernel):
            return None
        return {
            "kernel": self.kernel,
            "stride": self.strides,
            "pad": pads,
            "pooling_convention": "full" if is_full else None,
        }

    def taps(self, padded: Tensor) -> Iterator[Tensor]:
        """For each position in the window, the value that each window has there."""
        for tap in itertools.product(*map(range, self.kernel)):
            starts = np.multiply(tap, self.dilations)
            ends = [end or np.iinfo(np.int64).max for end in (starts + 1 - self.extents).tolist()]
            yield self.g.Slice(padded, starts, ends, range(2, padded.ndim), self.strides)

    def pool(self, padded: Tensor, pool_type: Literal["max", "sum"]) -> Tensor:
        if max(self.dilations) > 1:
            return self.g.node(pool_type.title(), *self.taps(padded))[0]
        return self.g.mx.Pooling(padded, kernel=self.kernel, stride=self.strides, pool_type=pool_type)


def _filters(weight: Tensor) -> Ints:
    if not weight.type.is_static:
        raise UnsupportedError("a weight with a dynamic shape")
    return weight.type.static_shape


@imports("Conv")
def conv(
    g: Context,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    shape = _filters(weight)
    x, window = Window(g, x, kernel_shape or shape[2:], strides, dilations, pads, auto_pad).attributes(x)
    return g.mx.Convolution(x, weight, bias, **window, num_filter=shape[0], num_group=group, no_bias=bias is None)


@imports("DeformConv")
def deform_conv(
    g: Context,
    x: Tensor,
    weight: Tensor,
    offset: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    offset_group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    shape = _filters(weight)
    if len(shape) != 4:
        raise UnsupportedError(f"{len(shape) - 2} spatial axes")
    if mask is None:
        mask = g.Expand(x.like(1), [g.size(offset, 0), offset_group * shape[2] * shape[3], *g.sizes(offset)[2:]])
    x, window = Window(g, x, kernel_shape or shape[2:], strides, dilations, pads, "NOTSET").attributes(x)
    settings = {
        "num_filter": shape[0],
        "num_group": group,
        "num_deformable_group": offset_group,
        "no_bias": bias is None,
    }
    return g.mx._contrib_ModulatedDeformableConvolution(x, offset, mask, weight, bias, **window, **settings)


@imports("ConvTranspose")
def conv_transpose(
    g: Context,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    shape = _filters(weight)
    window = Window(g, x, kernel_shape or shape[2:], strides, dilations, pads, auto_pad)
    rank, extra = window.rank, np.array(per_axis("output_padding", output_padding, window.rank, 0))
    if output_shape or auto_pad.startswith("SAME"):
        total = g.tensor(extra + window.extents - window.strides)
        total = total + g.Shape(x, 2) * window.strides - output_shape[-rank:] if output_shape else total
        window.share(total)
        extra = extra - g.Min(total, 0)  # a result that is too short is padded at its end
    growth = g.Concat([0] * rank, extra, axis=0) - window.pads
    settings = {"kernel": window.kernel, "stride": window.strides, "dilate": window.dilations}
    filters = {"num_filter": shape[1] * group, "num_group": group}
    if growth.const is not None:
        pad, adj = -growth.const[:rank], growth.const[rank:] - growth.const[:rank]
        if np.all((adj >= 0) & (adj < window.strides)):
            return g.mx.Deconvolution(x, weight, bias, **settings, pad=pad, adj=adj, **filters, no_bias=bias is None)
    out = window.padded(g.mx.Deconvolution(x, weight, **settings, **filters), growth)
    return out if bias is None else out + g.along(bias, 1, x.ndim)


@imports("MaxPool")
def max_pool(
    g: Context,
    x: Tensor,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: bool = False,
    strides: Ints = (),
    outputs: int = 1,
) -> list[Tensor]:
    x = x if x.dtype.kind == "f" else g.widened(x)
    window = Window(g, x, kernel_shape, strides, dilations, pads, auto_pad)
    if outputs == 1 and (native := window.native_pooling(ceil_mode)):
        return [g.mx.Pooling(x, pool_type="max", **native)]
    margins = window.pads + window.overhangs(ceil_mode)
    padded = window.padded(x, margins, -math.inf)
    out = window.pool(padded, "max")
    if outputs == 1:
        return [out]
    order = [0, 1, *range(2, x.ndim)[:: -1 if storage_order else 1]]
    numbers = g.Transpose(g.mx.reshape_like(g.Range(0, g.Size(x), 1), g.Transpose(x, order)), order)
    indices = g.tensor(-1)
    for values, places in zip(window.taps(padded), window.taps(window.padded(numbers, margins, -1))):
        indices = g.Where((indices < 0) & g.Equal(values, out), places, indices)
    return [out, indices]


@imports("AveragePool")
def average_pool(
    g: Context,
    x: Tensor,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    window = Window(g, x, kernel_shape, strides, dilations, pads, auto_pad)
    if native := window.native_pooling(ceil_mode):
        return g.mx.Pooling(x, pool_type="avg", count_include_pad=count_include_pad, **native)
    overhangs = window.overhangs(ceil_mode)
    if count_include_pad and max(window.dilations) > 1 and overhangs.entries().any():
        raise UnsupportedError("dilations with ceil_mode and count_include_pad, on which ONNX and onnxruntime differ")
    counted = window.padded(g.Expand(x.like(1), [1, 1, *g.sizes(x)[2:]]), window.pads, count_include_pad)
    total = window.pool(window.padded(x, window.pads + overhangs), "sum")
    return total / window.pool(window.padded(counted, overhangs), "sum")


@imports("LpPool")
def lp_pool(
    g: Context,
    x: Tensor,
    kernel_shape: Ints,
    p: int,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    window = Window(g, x, kernel_shape, strides, dilations, pads, auto_pad)
    margins = window.pads + window.overhangs(ceil_mode)
    return _norm(g, x, p, lambda powers: window.pool(window.padded(powers, margins), "sum"))


@imports("GlobalLpPool")
def global_lp_pool(g: Context, x: Tensor, p: int) -> Tensor:
    return _norm(g, x, p, lambda powers: _global_pool(g, powers, "sum"))


@imports("GlobalAveragePool")
def global_average_pool(g: Context, x: Tensor) -> Tensor:
    return _global_pool(g, x, "avg")


@imports("GlobalMaxPool")
def global_max_pool(g: Context, x: Tensor) -> Tensor:
    return _global_pool(g, x, "max")


def _norm(g: Context, x: Tensor, p: int, total: Callable[[Tensor], Tensor]) -> Tensor:
    require(p > 0, "p must be positive")
    wide = g.widened(x)
    return g.Pow(total(g.Pow(g.Abs(wide), p)), wide.like(1 / p))


def _global_pool(g: Context, x: Tensor, pool_type: str) -> Tensor:
    if 3 <= x.ndim <= 5:
        return g.mx.Pooling(x, kernel=(1,) * (x.ndim - 2), pool_type=pool_type, global_pool=True)
    reduction = {"avg": "ReduceMean", "max": "ReduceMax", "sum": "ReduceSum"}[pool_type]
    return g.node(reduction, x, range(2, x.ndim), noop_with_empty_axes=True)[0]
