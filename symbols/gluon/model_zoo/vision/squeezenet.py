"""SqueezeNet 1.0 and 1.1."""

from __future__ import annotations

from typing import Unpack

from symbols.core.errors import require
from symbols.gluon import nn
from symbols.gluon.base import BlockOptions
from symbols.gluon.model_zoo.vision.common import (
    IMAGENET_CLASSES,
    Classifier,
    branches,
    register,
    relu,
    sequence,
)

__all__ = ["SqueezeNet", "squeezenet1_0", "squeezenet1_1"]

# For each version: the channels and kernel size of the first convolution, and the fire modules after each pooling.
_VERSIONS = {
    "1.0": (96, 7, [(16, 16, 32), (32, 48, 48, 64), (64,)]),
    "1.1": (64, 3, [(16, 16), (32, 32), (48, 48, 64, 64)]),
}


class SqueezeNet(Classifier):
    """A small network of "fire" modules. `version` is "1.0" or "1.1"."""

    def __init__(self, version: str, classes: int = IMAGENET_CLASSES, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        require(version in _VERSIONS, f"SqueezeNet's version must be '1.0' or '1.1', not {version!r}")
        channels, kernel, stages = _VERSIONS[version]
        with self.name_scope():
            self.features = sequence(nn.Conv2D(channels, kernel, strides=2), relu())
            for widths in stages:
                self.features.add(nn.MaxPool2D(3, strides=2, ceil_mode=True), *map(_fire, widths))
            self.features.add(nn.Dropout(0.5))
            self.output = sequence(nn.Conv2D(classes, 1), relu(), nn.AvgPool2D(13), nn.Flatten())


def _fire(width: int) -> nn.HybridBlock:
    """Squeeze to `width` channels, then expand to eight times as many."""
    return sequence(_conv(width, 1), branches([_conv(4 * width, 1), _conv(4 * width, 3)]))


def _conv(channels: int, kernel: int) -> nn.HybridBlock:
    return sequence(nn.Conv2D(channels, kernel, padding=kernel // 2), relu())


squeezenet1_0 = register("squeezenet1.0", SqueezeNet, "1.0")
squeezenet1_1 = register("squeezenet1.1", SqueezeNet, "1.1")
