"""Convolution and pooling layers. A size is one number, or one for each spatial axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from symbols.core.errors import require
from symbols.gluon.nn.basic_layers import Layer

Sizes: TypeAlias = int | Sequence[int]


def per_axis(sizes: Sizes, rank: int) -> tuple[int, ...]:
    """Returns one size for each of `rank` spatial axes. A single number applies to all of them."""
    expanded = np.repeat(sizes, 1 if np.ndim(sizes) else rank).tolist()
    require(len(expanded) == rank, f"a layer with {rank} spatial axes needs one size or {rank} sizes, not {sizes}")
    return tuple(expanded)


class _Spatial(Layer):
    _rank: int

    def _sizes(self, sizes: Sizes) -> tuple[int, ...]:
        spread = np.repeat(sizes, 1 if np.ndim(sizes) else self._rank).tolist()
        require(len(spread) == self._rank, f"{type(self).__name__} needs {self._rank} sizes, and is given {sizes}")
        return tuple(spread)

    def _layout(self, layout: str | None) -> str:
        return layout or "NC" + "DHW"[-self._rank :]


class _Conv(_Spatial):
    """Convolution to `channels` channels. The layout is channels first unless given."""

    _operator = "Convolution"

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(groups > 0 and channels % groups == in_channels % groups == 0, "groups must divide the channels")
        self._channels, self._in_channels, layout = channels, in_channels, self._layout(layout)
        window = {"kernel": kernel_size, "stride": strides, "dilate": dilation, "pad": padding}
        self._kwargs = {name: self._sizes(sizes) for name, sizes in window.items()}
        self._kwargs |= {"num_filter": channels, "num_group": groups, "no_bias": not use_bias, "layout": layout}
        whole, grouped = (channels, in_channels) if self._operator == "Convolution" else (in_channels, channels)
        shape = [whole, *self._kwargs["kernel"]]
        shape.insert(layout.find("C"), grouped // groups)
        self.weight = self._add_weight("weight", shape, weight_initializer)
        self.bias = self._add_weight("bias", channels, bias_initializer) if use_bias else None
        self._activate(activation)

    def _alias(self) -> str:
        return "conv"


class _ConvTranspose(_Conv):
    """Transposed convolution. After `output_padding` it takes the arguments of the plain one, from `dilation` on."""

    _operator = "Deconvolution"

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(channels, kernel_size, strides, padding, *args, **kwargs)
        self._kwargs["adj"] = self._sizes(output_padding)


class _Pooling(_Spatial):
    """Pooling over windows, which by default do not overlap. With `ceil_mode` a last, partial window counts."""

    _operator = "Pooling"
    _pool_type: str

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str | None = None,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        window = {"kernel": pool_size, "stride": pool_size if strides is None else strides, "pad": padding}
        self._kwargs = {name: self._sizes(sizes) for name, sizes in window.items()}
        self._kwargs |= {"global_pool": False, "pool_type": self._pool_type, "layout": self._layout(layout)}
        self._kwargs["pooling_convention"] = "full" if ceil_mode else "valid"
        if self._pool_type == "avg":
            self._kwargs["count_include_pad"] = count_include_pad

    def _alias(self) -> str:
        return "pool"


class _PoolingCeilFirst(_Pooling):
    __doc__ = _Pooling.__doc__

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,  # some of MXNet's layers take this before the layout
        layout: str | None = None,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, layout, ceil_mode, count_include_pad, **kwargs)


class _GlobalPooling(_Pooling):
    """Pooling over all positions."""

    def __init__(self, layout: str | None = None, **kwargs: Any) -> None:
        super().__init__(1, layout=layout, ceil_mode=True, **kwargs)
        self._kwargs["global_pool"] = True


def _layer(name: str, family: type[_Spatial], rank: int, **members: str) -> Any:
    return type(name, (family,), {"__doc__": family.__doc__, "__module__": __name__, "_rank": rank, **members})


Conv1D = _layer("Conv1D", _Conv, 1)
Conv2D = _layer("Conv2D", _Conv, 2)
Conv3D = _layer("Conv3D", _Conv, 3)
Conv1DTranspose = _layer("Conv1DTranspose", _ConvTranspose, 1)
Conv2DTranspose = _layer("Conv2DTranspose", _ConvTranspose, 2)
Conv3DTranspose = _layer("Conv3DTranspose", _ConvTranspose, 3)
MaxPool1D = _layer("MaxPool1D", _Pooling, 1, _pool_type="max")
MaxPool2D = _layer("MaxPool2D", _Pooling, 2, _pool_type="max")
MaxPool3D = _layer("MaxPool3D", _PoolingCeilFirst, 3, _pool_type="max")
AvgPool1D = _layer("AvgPool1D", _Pooling, 1, _pool_type="avg")
AvgPool2D = _layer("AvgPool2D", _PoolingCeilFirst, 2, _pool_type="avg")
AvgPool3D = _layer("AvgPool3D", _PoolingCeilFirst, 3, _pool_type="avg")
GlobalMaxPool1D = _layer("GlobalMaxPool1D", _GlobalPooling, 1, _pool_type="max")
GlobalMaxPool2D = _layer("GlobalMaxPool2D", _GlobalPooling, 2, _pool_type="max")
GlobalMaxPool3D = _layer("GlobalMaxPool3D", _GlobalPooling, 3, _pool_type="max")
GlobalAvgPool1D = _layer("GlobalAvgPool1D", _GlobalPooling, 1, _pool_type="avg")
GlobalAvgPool2D = _layer("GlobalAvgPool2D", _GlobalPooling, 2, _pool_type="avg")
GlobalAvgPool3D = _layer("GlobalAvgPool3D", _GlobalPooling, 3, _pool_type="avg")


class ReflectionPad2D(Layer):
    """Pads images with their mirror image: by one width all round, or by the eight widths that `pad` takes."""

    _operator, _node_name = "pad", None

    def __init__(self, padding: Sizes = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._kwargs = {"mode": "reflect", "pad_width": padding if np.ndim(padding) else (0,) * 4 + (padding,) * 4}
