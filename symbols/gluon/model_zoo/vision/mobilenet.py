"""MobileNet and MobileNetV2. A `multiplier` scales the number of channels in every layer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Unpack

from symbols.dsl.tensor import Tensor
from symbols.gluon import nn
from symbols.gluon.base import BlockOptions
from symbols.gluon.model_zoo.vision.common import (
    IMAGENET_CLASSES,
    Classifier,
    constructor,
    register,
    relu,
    sequence,
    stage,
)

__all__ = [
    "MobileNet",
    "MobileNetV2",
    "get_mobilenet",
    "get_mobilenet_v2",
    "mobilenet0_5",
    "mobilenet0_25",
    "mobilenet0_75",
    "mobilenet1_0",
    "mobilenet_v2_0_5",
    "mobilenet_v2_0_25",
    "mobilenet_v2_0_75",
    "mobilenet_v2_1_0",
]

_STEM_CHANNELS = 32
# For each stage: its channels, its number of blocks, and the stride of the first block.
_V1_STAGES = (64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)
_V2_STAGES = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)


class RELU6(nn.HybridBlock):
    """Clips its input to the range from 0 to 6."""

    def hybrid_forward(self, F: ModuleType, x: Tensor) -> Tensor:
        return F.clip(x, 0, 6, name="relu6")


class LinearBottleneck(nn.HybridBlock):
    """Expands the channels `t` times, filters each of them, and reduces them again with no activation."""

    def __init__(self, in_channels: int, channels: int, t: int, stride: int, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self.use_shortcut = (stride, channels) == (1, in_channels)
        expanded = in_channels * t
        with self.name_scope():
            self.out = sequence(*_conv(expanded), RELU6(), *_conv(expanded, 3, stride, groups=expanded), RELU6())
            self.out.add(*_conv(channels))

    def hybrid_forward(self, F: ModuleType, x: Tensor) -> Tensor:
        return F.elemwise_add(self.out(x), x) if self.use_shortcut else self.out(x)


class MobileNet(Classifier):
    """Depthwise 3x3 convolutions, each followed by a 1x1 convolution."""

    def __init__(self, multiplier: float = 1.0, classes: int = IMAGENET_CLASSES, **kwargs: Unpack[BlockOptions]):
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = sequence(*_conv(int(_STEM_CHANNELS * multiplier), 3, stride=2), relu())
            for inputs, outputs, stride in _blocks(_V1_STAGES, multiplier):
                self.features.add(*_conv(inputs, 3, stride, groups=inputs), relu(), *_conv(outputs), relu())
            self.features.add(nn.GlobalAvgPool2D(), nn.Flatten())
            self.output = nn.Dense(classes)


class MobileNetV2(Classifier):
    """A stack of `LinearBottleneck` blocks."""

    def __init__(self, multiplier: float = 1.0, classes: int = IMAGENET_CLASSES, **kwargs: Unpack[BlockOptions]):
        super().__init__(**kwargs)

        def features() -> Iterator[nn.HybridBlock]:
            yield from (*_conv(int(_STEM_CHANNELS * multiplier), 3, stride=2), RELU6())
            for index, (inputs, outputs, stride) in enumerate(_blocks(_V2_STAGES, multiplier)):
                yield LinearBottleneck(inputs, outputs, 1 if index == 0 else 6, stride)
            yield from (*_conv(int(1280 * max(multiplier, 1))), RELU6(), nn.GlobalAvgPool2D())

        def output() -> Iterator[nn.HybridBlock]:
            yield from (nn.Conv2D(classes, 1, use_bias=False, prefix="pred_"), nn.Flatten())

        with self.name_scope():
            self.features, self.output = stage("features_", features()), stage("output_", output())


def _conv(channels: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> list[nn.HybridBlock]:
    return [nn.Conv2D(channels, kernel, stride, kernel // 2, groups=groups, use_bias=False), nn.BatchNorm()]


def _blocks(stages: Sequence[tuple[int, int, int]], multiplier: float) -> Iterator[tuple[int, int, int]]:
    """Yield the input channels, the output channels and the stride of each block."""
    previous = _STEM_CHANNELS
    for channels, count, stride in stages:
        for index in range(count):
            yield int(previous * multiplier), int(channels * multiplier), stride if index == 0 else 1
            previous = channels


_MULTIPLIERS = 0.25, 0.5, 0.75, 1.0

mobilenet0_25, mobilenet0_5, mobilenet0_75, mobilenet1_0 = (
    register(f"mobilenet{multiplier}", MobileNet, multiplier) for multiplier in _MULTIPLIERS
)
mobilenet_v2_0_25, mobilenet_v2_0_5, mobilenet_v2_0_75, mobilenet_v2_1_0 = (
    register(f"mobilenetv2_{multiplier}", MobileNetV2, multiplier) for multiplier in _MULTIPLIERS
)


def get_mobilenet(multiplier: float, *args: object, **kwargs: object) -> Classifier:
    """Build a MobileNet of any width. The other arguments are those of `get_model`."""
    return constructor(f"mobilenet{float(multiplier)}", MobileNet, multiplier)(*args, **kwargs)


def get_mobilenet_v2(multiplier: float, *args: object, **kwargs: object) -> Classifier:
    """Build a MobileNetV2 of any width. The other arguments are those of `get_model`."""
    return constructor(f"mobilenetv2_{float(multiplier)}", MobileNetV2, multiplier)(*args, **kwargs)
