"""AlexNet."""

from __future__ import annotations

from typing import Unpack

from symbols.gluon import nn
from symbols.gluon.base import BlockOptions
from symbols.gluon.model_zoo.vision.common import (
    IMAGENET_CLASSES,
    Classifier,
    register,
    sequence,
)

__all__ = ["AlexNet", "alexnet"]


class AlexNet(Classifier):
    """Five convolutions, followed by three fully connected layers."""

    def __init__(self, classes: int = IMAGENET_CLASSES, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = sequence(
                nn.Conv2D(64, 11, strides=4, padding=2, activation="relu"),
                nn.MaxPool2D(3, strides=2),
                nn.Conv2D(192, 5, padding=2, activation="relu"),
                nn.MaxPool2D(3, strides=2),
                *(nn.Conv2D(channels, 3, padding=1, activation="relu") for channels in (384, 256, 256)),
                nn.MaxPool2D(3, strides=2),
                nn.Flatten(),
            )
            for _ in range(2):
                self.features.add(nn.Dense(4096, activation="relu"), nn.Dropout(0.5))
            self.output = nn.Dense(classes)


alexnet = register("alexnet", AlexNet)
