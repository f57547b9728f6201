"""Parallel branches, pixel shuffles and SyncBatchNorm."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from symbols import ndarray
from symbols.core.errors import require
from symbols.gluon.nn import BatchNorm, HybridBlock, HybridSequential, Sequential
from symbols.gluon.parameter import ParameterDict

__all__ = [
    "Concurrent",
    "HybridConcurrent",
    "Identity",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "SyncBatchNorm",
]


class Concurrent(Sequential):
    """Gives its input to each of its blocks, and joins their outputs along `axis`."""

    def __init__(self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def forward(self, x: Any) -> Any:
        return ndarray.concat(*(block(x) for block in self), dim=self.axis)


class HybridConcurrent(HybridSequential):
    """Gives its input to each of its hybrid blocks, and joins their outputs along `axis`."""

    def __init__(self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.concat(*(block(x) for block in self), dim=self.axis)


class Identity(HybridBlock):
    """Returns its input."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x


class SyncBatchNorm(BatchNorm):
    """BatchNorm that was trained across devices. After `num_devices` it takes BatchNorm's arguments from `momentum`."""

    _operator = "contrib.SyncBatchNorm"

    def __init__(self, in_channels: int = 0, num_devices: int | None = None, *args: Any, **kwargs: Any) -> None:
        kwargs["in_channels"] = in_channels
        super().__init__(1, *args, **kwargs)
        del self._kwargs["axis"]
        self._kwargs |= {"ndev": num_devices or 1, "key": self.prefix}


class _PixelShuffle(HybridBlock):
    _rank: int

    def __init__(self, factor: int | Sequence[int]) -> None:
        super().__init__()
        self._factors = np.repeat(factor, 1 if np.ndim(factor) else self._rank).tolist()
        require(len(self._factors) == self._rank, f"{type(self).__name__} needs {self._rank} factors")

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        # One axis at a time, since MXNet cannot transpose more than six. The last factor is the channels' fastest.
        for axis in reversed(range(self._rank)):
            order = [0, 1, *range(3, self._rank + 3)]
            order.insert(axis + 3, 2)
            x = F.transpose(F.reshape(x, (0, -4, -1, self._factors[axis], -2)), order)
            x = F.reshape(x, (0,) * (axis + 2) + (-3, -2))
        return x


class PixelShuffle1D(_PixelShuffle):
    """Moves channels into the width: (N, C * f, W) becomes (N, C, W * f)."""

    _rank = 1


class PixelShuffle2D(_PixelShuffle):
    """Moves channels into the height and width: (N, C * f1 * f2, H, W) becomes (N, C, H * f1, W * f2)."""

    _rank = 2


class PixelShuffle3D(_PixelShuffle):
    """Moves channels into the depth, height and width, as PixelShuffle2D does for two axes."""

    _rank = 3
