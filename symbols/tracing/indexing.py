"""Reading and writing parts of an array with operators alone, so that a recording can follow."""

from __future__ import annotations

import numpy as np

from symbols.dsl.indexing import expand_ellipsis, take_part
from symbols.ndarray.ndarray import INDEX_ARRAYS, Key, NDArray, index_array
from symbols.ndarray.tracing import A
from symbols.tracing.dynamic_calls import have_same_shape, number
from symbols.tracing.sizes import is_traced

_call = NDArray._call


def select(array: A, key: Key) -> A:
    """Return a copy of `array[key]`."""
    part = take_part(array, _items(array, key), array.ndim)
    return _call("expand_dims", part, axis=0) if array.ndim and not part.ndim and not array._is_numpy else part


def assigned(array: NDArray, key: Key, value: object) -> NDArray:
    """Return a copy of the array as it would be after `array[key] = value`."""
    content = _as_array(value, np.dtype(array.dtype))
    if isinstance(key, NDArray) and key.dtype == np.bool_ and key.ndim == array.ndim and not content.ndim:
        return _call("_npi_where", key, content, array)
    items = _items(array, key)
    if not array.ndim or all(item is ... or _is_whole_axis(item) for item in items):
        return _broadcast_like(content, array)
    # Indexing an array of flat positions tells, for any kind of key, which elements are written.
    positions = _call("_contrib_arange_like", _call("_npi_full_like", array, fill_value=0, dtype="int64"))
    positions = take_part(positions, items, array.ndim)
    flat = (_call("_np_reshape", x, newshape=-1) for x in (array, positions, _broadcast_like(content, positions)))
    return reshaped_like(_call("_onnx_scatter_elements", *flat), array)


def reshaped_like(array: NDArray, like: NDArray) -> NDArray:
    return array if have_same_shape(array, like) else _call("reshape_like", array, like)


def _items(array: NDArray, key: Key) -> list[object]:
    """Split a key into the items that `take_part` accepts."""
    items: list[object] = []
    for item in key if isinstance(key, tuple) else [key]:
        if is_traced(item):
            items.append(number(item, np.dtype(np.int64)))
        elif not isinstance(item, INDEX_ARRAYS):
            items.append(item)
        elif (indices := item if isinstance(item, NDArray) else NDArray(index_array(item))).dtype != np.bool_:
            items.append(indices)
        else:
            coordinates = _call("_onnx_nonzero", indices)
            items += [take_part(coordinates, [axis]) for axis in range(indices.ndim)]
    return expand_ellipsis(items, array.ndim)


def _is_whole_axis(item: object) -> bool:
    return isinstance(item, slice) and item.start is None and item.stop is None and item.step is None


def _as_array(value: object, dtype: np.dtype[np.generic]) -> NDArray:
    if isinstance(value, NDArray):
        return value.astype(dtype, copy=False)
    return number(value, dtype) if is_traced(value) else NDArray(np.asarray(value).astype(dtype))


def _broadcast_like(content: NDArray, like: NDArray) -> NDArray:
    """As in an assignment, leading axes of size 1 are added or removed."""
    extra = content.ndim - like.ndim
    content = _call("_np_squeeze", content, axis=range(extra)) if extra > 0 else take_part(content, [None] * -extra)
    return content if have_same_shape(content, like) else _call("broadcast_like", content, like)
