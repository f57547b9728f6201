"""Operators that read or write at indices. Indices may have any element type, and are truncated to integers."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import BOOL, FLOAT32, INT64, Array, Dim, DType, Shape, Size, Type, normalize_axis, replace_dims
from symbols.core.errors import GraphError, require
from symbols.core.registry import Composer, Composite, Operator, TensorLike, operator
from symbols.ops.binary import as_element


def _in_range(indices: Array, size: int, mode: str) -> Array:
    """Convert indices to the range [0, size). `mode` says whether those outside are clipped, wrapped or an error."""
    whole = indices.astype(INT64)
    require(size or not whole.size, "an empty axis cannot be indexed")
    if mode == "raise" and (outside := whole[(whole < -size) | (whole >= size)]).size:
        raise GraphError(f"index {outside[0]} is out of range for size {size}")
    return np.asarray(whole.clip(0, size - 1) if mode == "clip" else whole % size)


def _coordinates(indices: Array, shape: Ints) -> tuple[Array, ...]:
    return tuple(_in_range(row, size, "raise") for row, size in zip(indices, shape))


def _selected_shape(indices: Type, shape: Shape) -> Shape:
    """The shape that `indices`, with one row for each leading axis, selects from a tensor of `shape`."""
    (depth,) = Type(indices.shape[:1] or (0,), name="the first axis of the indices").static_shape
    require(0 < depth <= len(shape), f"the indices must have from 1 to {len(shape)} rows, one for each axis")
    return indices.shape[1:] + shape[depth:]


def _common_limit(shape: Shape) -> Dim:
    """An upper bound for indices that is valid on all these axes. If a size is unknown, only index 0 is safe."""
    known = [dim for dim in shape if isinstance(dim, int)]
    return shape[0] if len(shape) == 1 else min(known) if len(known) == len(shape) else 1


@operator("Embedding", "_npx_embedding", "_sparse_Embedding")
class Embedding(Operator):
    """Looks up a row of `weight` for each index. Indices out of range are clipped."""

    input_dim: int
    output_dim: int
    dtype: DType = FLOAT32

    def validate(self) -> None:
        require(self.input_dim > 0 and self.output_dim > 0, "input_dim and output_dim must be positive")

    def infer_dtype(self, data: Type, weight: Type) -> DType:
        return weight.default_dtype(self.dtype)

    def infer(self, data: Type, weight: Type) -> Shape:
        weight.expect(self.input_dim, self.output_dim)
        return *data.shape, self.output_dim

    def index_limits(self, data: Type, weight: Type) -> dict[str, Dim]:
        return {"data": self.input_dim}

    def run(self, data: Array, weight: Array) -> Array:
        return weight[_in_range(data, len(weight), "clip")]


@operator("_contrib_SparseEmbedding")
class SparseEmbedding(Embedding):
    """Embedding whose weight was trained in sparse storage."""

    deterministic: bool = False


@operator("take", "_npi_take")
class Take(Operator):
    """Takes slices along an axis. Indices out of range are clipped, wrapped or an error."""

    any_dtype = ("indices",)

    axis: int = 0
    mode: Literal["clip", "raise", "wrap"] = "clip"

    def infer(self, a: Type, indices: Type) -> Shape:
        axis = normalize_axis(self.axis, a.ndim)
        return a.shape[:axis] + indices.shape + a.shape[axis + 1 :]

    def index_limits(self, a: Type, indices: Type) -> dict[str, Dim]:
        return {"indices": a.shape[self.axis]}

    def run(self, a: Array, indices: Array) -> Array:
        return a.take(_in_range(indices, a.shape[self.axis], self.mode), self.axis)


@operator("pick", "_npx_pick", "choose_element_0index")
class Pick(Operator):
    """Picks one element along an axis at each position of the others. Indices out of range are clipped or wrapped."""

    any_dtype = ("index",)

    axis: int = -1
    keepdims: bool = False
    mode: Literal["clip", "wrap"] = "clip"

    def drops_axis(self, ndim: int) -> bool:
        return not self.keepdims and ndim > 1

    def infer(self, data: Type, index: Type) -> Shape:
        axis = normalize_axis(self.axis, data.ndim)
        kept, dropped = replace_dims(data.shape, {axis: 1}), data.shape[:axis] + data.shape[axis + 1 :]
        index.expect(*(kept if index.has_shape and index.ndim == data.ndim else dropped))
        return dropped if self.drops_axis(data.ndim) else kept

    def index_limits(self, data: Type, index: Type) -> dict[str, Dim]:
        return {"index": data.shape[self.axis]}

    def run(self, data: Array, index: Array) -> Array:
        index = index if index.ndim == data.ndim else np.expand_dims(index, self.axis)
        out = np.take_along_axis(data, _in_range(index, data.shape[self.axis], self.mode), self.axis)
        return out.squeeze(self.axis) if self.drops_axis(data.ndim) else out


@operator("batch_take")
class BatchTake(Composite):
    """Picks one element from each row of a matrix. Indices out of range are clipped."""

    any_dtype = ("indices",)

    def index_limits(self, a: Type, indices: Type) -> dict[str, Dim]:
        return {"indices": a.shape[-1]}

    def compose(self, F: Composer, a: TensorLike, indices: TensorLike) -> TensorLike:
        require(a.ndim == 2, "input 'a' must be a matrix")
        return F.pick(a, indices, keepdims=indices.ndim == 2)


@operator("one_hot", "_npx_one_hot")
class OneHot(Operator):
    """Adds an axis that holds `on_value` at each index and `off_value` elsewhere; an index out of range marks none."""

    depth: int
    on_value: float = 1
    off_value: float = 0
    dtype: DType = FLOAT32

    def infer(self, indices: Type) -> Shape:
        return *indices.shape, self.depth

    def index_limits(self, indices: Type) -> dict[str, Dim]:
        return {"indices": self.depth}

    def run(self, indices: Array) -> Array:
        on, off = as_element(self.on_value, self.dtype), as_element(self.off_value, self.dtype)
        return np.where(indices.astype(INT64)[..., None] == np.arange(self.depth), on, off)


@operator("gather_nd", "_npi_gather_nd", "_npx_gather_nd", "_npi_advanced_indexing_multiple")
class GatherND(Operator):
    """Reads at coordinates: `indices` has a row for each leading axis of `data`."""

    any_dtype = ("indices",)

    def infer(self, data: Type, indices: Type) -> Shape:
        return _selected_shape(indices, data.shape)

    def index_limits(self, data: Type, indices: Type) -> dict[str, Dim]:
        return {"indices": _common_limit(data.shape[: Type(indices.shape[:1]).static_shape[0]])}

    def run(self, data: Array, indices: Array) -> Array:
        return data[_coordinates(indices, data.shape)]


@operator("scatter_nd")
class ScatterND(Operator):
    """Writes `data` into zeros at coordinates, as gather_nd reads. With duplicate indices, either value may remain."""

    any_dtype = ("indices",)

    shape: Ints

    def infer(self, data: Type, indices: Type) -> Shape:
        data.expect(*_selected_shape(indices, self.shape))
        return self.shape

    def index_limits(self, data: Type, indices: Type) -> dict[str, Dim]:
        return {"indices": _common_limit(self.shape[: Type(indices.shape[:1]).static_shape[0]])}

    def run(self, data: Array, indices: Array) -> Array:
        out = np.zeros(self.shape, data.dtype)
        out[_coordinates(indices, self.shape)] = data
        return out


@operator("_contrib_index_copy")
class IndexCopy(Operator):
    """A copy of `old_tensor` with the rows of `new_tensor` at the given indices."""

    any_dtype = ("index_vector",)

    def infer(self, old_tensor: Type, index_vector: Type, new_tensor: Type) -> Shape:
        require(old_tensor.ndim, "old_tensor needs at least one axis")
        new_tensor.expect(*index_vector.expect(None), *old_tensor.shape[1:])
        return old_tensor.shape

    def index_limits(self, old_tensor: Type, index_vector: Type, new_tensor: Type) -> dict[str, Dim]:
        return {"index_vector": old_tensor.shape[0]}

    def run(self, old_tensor: Array, index_vector: Array, new_tensor: Array) -> Array:
        out = old_tensor.copy()
        out[_in_range(index_vector, len(out), "raise")] = new_tensor
        return out


@operator("_contrib_index_array")
class IndexArray(Operator):
    """The coordinates of each element, along the given axes or all, on a new last axis."""

    shape_inputs = ("data",)
    axes: Ints | None = None

    def chosen(self, ndim: int) -> list[int]:
        return [normalize_axis(axis, ndim) for axis in self.axes or range(ndim)]

    def infer_dtype(self, data: Type) -> DType:
        return INT64

    def infer(self, data: Type) -> Shape:
        return *data.shape, len(self.chosen(data.ndim))

    def run(self, data: Array) -> Array:
        return np.moveaxis(np.indices(data.shape)[self.chosen(data.ndim)], 0, -1)


@operator("_contrib_boolean_mask", "_npi_boolean_mask")
class BooleanMask(Operator):
    """Keeps the slices along an axis where `index` is not 0, so the size of the result depends on the values."""

    any_dtype = ("index",)

    axis: int = 0

    def infer(self, data: Type, index: Type) -> Shape:
        axis = normalize_axis(self.axis, data.ndim)
        index.expect(data.shape[axis])
        return replace_dims(data.shape, {axis: Size()})

    def index_limits(self, data: Type, index: Type) -> dict[str, Dim]:
        return {"index": 2}

    def run(self, data: Array, index: Array) -> Array:
        return data.compress(index != 0, self.axis)


@operator("_npi_advanced_indexing")
class AdvancedIndexing(Composite):
    """MXNet 2's `data[indices]`: rows are chosen by integer indices, or by a boolean vector."""

    any_dtype = ("indices",)

    def index_limits(self, data: Type, indices: Type) -> dict[str, Dim]:
        return {"indices": 2 if indices.dtype == BOOL else data.shape[0]}

    def compose(self, F: Composer, data: TensorLike, indices: TensorLike) -> TensorLike:
        return F._contrib_boolean_mask(data, indices) if indices.dtype == BOOL else F.take(data, indices, mode="raise")


class _Flattened(Operator):
    shape: Ints

    def validate(self) -> None:
        require(self.shape and all(size > 0 for size in self.shape[1:]), "shape needs positive sizes after the first")

    def strides(self) -> Array:
        return np.array([math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))], INT64)

    def bounded(self) -> Ints:
        """The shape, with 1 in place of a first size of -1, which MXNet allows because it does not use it."""
        return max(self.shape[0], 1), *self.shape[1:]


@operator("_ravel_multi_index", "ravel_multi_index")
class RavelMultiIndex(_Flattened):
    """Turns coordinates, with a row for each axis of `shape`, into indices of the flattened tensor."""

    def infer(self, data: Type) -> Shape:
        return data.expect(len(self.shape), None)[1:]

    def index_limits(self, data: Type) -> dict[str, Dim]:
        return {"data": min(self.bounded())}

    def run(self, data: Array) -> Array:
        return self.strides() @ data.astype(INT64)


@operator("_unravel_index", "unravel_index")
class UnravelIndex(_Flattened):
    """Turns a vector of indices of a flattened tensor into coordinates, with a row for each axis of `shape`."""

    def infer(self, data: Type) -> Shape:
        return len(self.shape), *data.expect(None)

    def index_limits(self, data: Type) -> dict[str, Dim]:
        return {"data": math.prod(self.bounded())}

    def run(self, data: Array) -> Array:
        first, *others = (data.astype(INT64) // stride for stride in self.strides())
        return np.stack([first, *(row % size for row, size in zip(others, self.shape[1:]))])
