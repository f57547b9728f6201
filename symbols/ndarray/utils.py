"""The functions of `mx.nd` that are not operators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symbols.context import Context
from symbols.core.dims import DTYPES, Array
from symbols.core.errors import require
from symbols.formats.atomic import PathLike
from symbols.formats.params import read_params, write_params
from symbols.ndarray.ndarray import NDArray, as_ndarray


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """A copy of anything array-like. As in MXNet it is float32, unless `dtype` is given or the source is an NDArray."""
    if dtype is None:
        dtype = source_array.dtype if isinstance(source_array, NDArray) else np.float32
    return _checked(np.array(source_array, dtype, order="C"))


def from_numpy(ndarray: Array, zero_copy: bool = True) -> NDArray:
    """An array of the same element type. By default it takes over the memory, and the source becomes read-only."""
    if not (zero_copy and ndarray.flags.c_contiguous and ndarray.flags.writeable):
        return _checked(ndarray.copy())
    taken = _checked(ndarray.view())
    ndarray.flags.writeable = False  # a write there would go unseen by an executor that has packed the values
    return taken


def _checked(data: Array) -> NDArray:
    require(data.dtype in DTYPES, f"MXNet has no arrays of {data.dtype}")
    return NDArray(data)


def empty(shape: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """An array that is to be written before it is read."""
    return _checked(np.zeros(shape, np.float32 if dtype is None else dtype))


def concatenate(arrays: Sequence[NDArray], axis: int = 0, always_copy: bool = True) -> NDArray:
    """`concat`, for a list."""
    return NDArray._call("concat", *arrays, dim=axis)


def moveaxis(tensor: NDArray, source: int | Sequence[int], destination: int | Sequence[int]) -> NDArray:
    """A copy, with the axes `source` moved to `destination`."""
    return NDArray(np.moveaxis(np.asarray(tensor), source, destination).copy())


def waitall() -> None:
    """Returns at once: every result is computed when it is asked for."""


def load(fname: PathLike) -> dict[str, NDArray] | list[NDArray]:
    """The arrays of a .params file, by name if they have names. Writing to one never changes the file."""
    arrays = read_params(fname)
    return {name: NDArray(x) for name, x in arrays.items()} if isinstance(arrays, dict) else list(map(NDArray, arrays))


def save(fname: PathLike, data: NDArray | Mapping[str, NDArray] | Sequence[NDArray]) -> None:
    """Writes one array, a list or a dict of them as a .params file."""
    if isinstance(data, Mapping):
        write_params(fname, {name: np.asarray(as_ndarray(x)) for name, x in data.items()})
    else:
        write_params(fname, [np.asarray(as_ndarray(x)) for x in ([data] if isinstance(data, NDArray) else data)])
