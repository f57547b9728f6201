"""DenseNet."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

from symbols.gluon import nn
from symbols.gluon.base import BlockOptions
from symbols.gluon.contrib.nn import Identity
from symbols.gluon.model_zoo.vision.common import (
    IMAGENET_CLASSES,
    Classifier,
    branches,
    register,
    relu,
    sequence,
    stage,
)

__all__ = ["DenseNet", "densenet121", "densenet161", "densenet169", "densenet201"]


class DenseNet(Classifier):
    """Each layer appends `growth_rate` channels to its input. `block_config` has the number of layers in each stage."""

    def __init__(
        self,
        num_init_features: int,
        growth_rate: int,
        block_config: Sequence[int],
        bn_size: int = 4,
        dropout: float = 0,
        classes: int = IMAGENET_CLASSES,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        channels = num_init_features
        with self.name_scope():
            stem = nn.Conv2D(channels, 7, strides=2, padding=3, use_bias=False)
            self.features = sequence(stem, nn.BatchNorm(), relu(), nn.MaxPool2D(3, strides=2, padding=1))
            for number, count in enumerate(block_config, start=1):
                if number > 1:
                    channels //= 2
                    self.features.add(sequence(*_normalized_conv(channels, 1), nn.AvgPool2D(2)))
                layers = (_dense_layer(growth_rate, bn_size, dropout) for _ in range(count))
                self.features.add(stage(f"stage{number}_", layers))
                channels += count * growth_rate
            self.features.add(nn.BatchNorm(), relu(), nn.AvgPool2D(7), nn.Flatten())
            self.output = nn.Dense(classes)


def _normalized_conv(channels: int, kernel: int) -> list[nn.HybridBlock]:
    return [nn.BatchNorm(), relu(), nn.Conv2D(channels, kernel, padding=kernel // 2, use_bias=False)]


def _dense_layer(growth_rate: int, bottleneck_factor: int, dropout: float) -> nn.HybridBlock:
    new_channels = sequence(*_normalized_conv(bottleneck_factor * growth_rate, 1), *_normalized_conv(growth_rate, 3))
    if dropout:
        new_channels.add(nn.Dropout(dropout))
    return branches([Identity(), new_channels])


densenet121 = register("densenet121", DenseNet, 64, 32, (6, 12, 24, 16))
densenet161 = register("densenet161", DenseNet, 96, 48, (6, 12, 36, 24))
densenet169 = register("densenet169", DenseNet, 64, 32, (6, 12, 32, 32))
densenet201 = register("densenet201", DenseNet, 64, 32, (6, 12, 48, 32))
