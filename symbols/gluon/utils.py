"""Splitting a batch among devices, which here are all the one CPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from symbols import ndarray
from symbols.context import Context
from symbols.core.errors import require
from symbols.ndarray import NDArray

__all__ = ["split_and_load", "split_data"]


def split_data(data: NDArray, num_slice: int, batch_axis: int = 0, even_split: bool = True) -> list[NDArray]:
    size = data.shape[batch_axis]
    require(not even_split or size % num_slice == 0, f"{size} rows do not split evenly in {num_slice}")
    return [NDArray(part.copy()) for part in np.array_split(np.asarray(data), num_slice, batch_axis)]


def split_and_load(
    data: Any, ctx_list: Sequence[Context], batch_axis: int = 0, even_split: bool = True
) -> list[NDArray]:
    return split_data(ndarray.array(data), len(ctx_list), batch_axis, even_split)
