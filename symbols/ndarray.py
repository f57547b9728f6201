"""Arrays: `mx.nd`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symbols.dims import Array
from symbols.io.atomic import PathLike
from symbols.io.params import read_params, write_params


class NDArray:
    def __init__(self, data: Array) -> None:
        self._data = data

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self._data, dtype, copy=copy)

    def asnumpy(self) -> Array:
        return self._data.copy()


def array(source_array: Any, ctx: object = None, dtype: Any = None) -> NDArray:
    return NDArray(np.array(source_array, dtype or np.float32))


def load(fname: PathLike) -> dict[str, NDArray] | list[NDArray]:
    arrays = read_params(fname)
    return {name: NDArray(x) for name, x in arrays.items()} if isinstance(arrays, dict) else list(map(NDArray, arrays))


def save(fname: PathLike, data: Mapping[str, NDArray] | Sequence[NDArray]) -> None:
    write_params(
        fname, {k: np.asarray(x) for k, x in data.items()} if isinstance(data, Mapping) else list(map(np.asarray, data))
    )
