"""Inception v3."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias, Unpack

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
from symbols.gluon.nn.conv_layers import per_axis

__all__ = ["Inception3", "inception_v3"]

_ROW_3, _COLUMN_3, _ROW_7, _COLUMN_7 = (1, 3), (3, 1), (1, 7), (7, 1)

Branches: TypeAlias = Iterator[nn.HybridBlock]


class Inception3(Classifier):
    """Modules that each run several convolutions side by side."""

    image_size = 299

    def __init__(self, classes: int = IMAGENET_CLASSES, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        modules = {
            **{f"A{number}_": _module_a(width) for number, width in enumerate((32, 64, 64), start=1)},
            "B_": _module_b(),
            **{f"C{number}_": _module_c(width) for number, width in enumerate((128, 160, 160, 192), start=1)},
            "D_": _module_d(),
            "E1_": _module_e(),
            "E2_": _module_e(),
        }
        with self.name_scope():
            self.features = sequence(_halving_conv(32), _conv(32, 3, padded=False), _conv(64, 3), _halving_pool())
            self.features.add(_conv(80), _conv(192, 3, padded=False), _halving_pool())
            self.features.add(*(branches(module, prefix) for prefix, module in modules.items()))
            self.features.add(nn.AvgPool2D(8), nn.Dropout(0.5))
            self.output = nn.Dense(classes)


def _conv(channels: int, kernel: int | tuple[int, int] = 1, *, stride: int = 1, padded: bool = True) -> nn.HybridBlock:
    padding = [size // 2 for size in per_axis(kernel, 2)] if padded else 0
    return sequence(nn.Conv2D(channels, kernel, stride, padding, use_bias=False), nn.BatchNorm(epsilon=0.001), relu())


def _halving_conv(channels: int) -> nn.HybridBlock:
    return _conv(channels, 3, stride=2, padded=False)


def _halving_pool() -> nn.HybridBlock:
    return nn.MaxPool2D(3, strides=2)


def _averaging_branch(channels: int) -> nn.HybridBlock:
    return sequence(nn.AvgPool2D(3, strides=1, padding=1), _conv(channels))


def _module_a(pool_channels: int) -> Branches:
    yield sequence(_conv(64))
    yield sequence(_conv(48), _conv(64, 5))
    yield sequence(_conv(64), _conv(96, 3), _conv(96, 3))
    yield _averaging_branch(pool_channels)


def _module_b() -> Branches:
    yield sequence(_halving_conv(384))
    yield sequence(_conv(64), _conv(96, 3), _halving_conv(96))
    yield sequence(_halving_pool())


def _module_c(width: int) -> Branches:
    yield sequence(_conv(192))
    yield sequence(_conv(width), _conv(width, _ROW_7), _conv(192, _COLUMN_7))
    yield sequence(*(_conv(width, kernel) for kernel in ((1, 1), _COLUMN_7, _ROW_7, _COLUMN_7)), _conv(192, _ROW_7))
    yield _averaging_branch(192)


def _module_d() -> Branches:
    yield sequence(_conv(192), _halving_conv(320))
    yield sequence(_conv(192), _conv(192, _ROW_7), _conv(192, _COLUMN_7), _halving_conv(192))
    yield sequence(_halving_pool())


def _module_e() -> Branches:
    def row_and_column() -> nn.HybridBlock:
        return branches(sequence(_conv(384, kernel)) for kernel in (_ROW_3, _COLUMN_3))

    yield sequence(_conv(320))
    yield sequence(sequence(_conv(384)), row_and_column())
    yield sequence(sequence(_conv(448), _conv(384, 3)), row_and_column())
    yield _averaging_branch(192)


inception_v3 = register("inceptionv3", Inception3)
