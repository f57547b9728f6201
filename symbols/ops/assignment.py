"""Operators that return a copy of a tensor with some elements replaced, chosen by indices or by a mask."""

from __future__ import annotations

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import INT64, Array, Dim, Shape, Type
from symbols.core.errors import ShapeError, require
from symbols.core.registry import Composer, Composite, Operator, TensorLike, operator
from symbols.ops.binary import as_element
from symbols.ops.indexing import GatherND


@operator("_scatter_set_nd", "_npi_scatter_set_nd")
class ScatterSetND(Composite):
    """A copy of `lhs` with `rhs` written at coordinates: `indices` has a row for each leading axis of `lhs`."""

    any_dtype = ("indices",)

    shape: Ints = ()

    def infer(self, lhs: Type, rhs: Type, indices: Type) -> Shape:
        if not lhs.has_shape and self.shape:  # the attribute only repeats the shape, so `lhs` may be dynamic
            lhs.expect(*self.shape)
        rhs.expect(*GatherND().infer(lhs, indices))
        return lhs.shape

    def index_limits(self, lhs: Type, rhs: Type, indices: Type) -> dict[str, Dim]:
        return GatherND().index_limits(lhs, indices)

    def compose(self, F: Composer, lhs: TensorLike, rhs: TensorLike, indices: TensorLike) -> TensorLike:
        coordinates = F._np_moveaxis(F.Cast(indices, dtype=INT64), source=(0,), destination=(-1,))
        return F._onnx_scatter_nd(lhs, coordinates, rhs)


@operator("fill_element_0index")
class FillElement(Composite):
    """A copy of the matrix `lhs` in which each row has its value of `mhs` in the column that `rhs` gives."""

    any_dtype = ("rhs",)

    def infer(self, lhs: Type, mhs: Type, rhs: Type) -> Shape:
        rhs.expect(*mhs.expect(lhs.expect(None, None)[0]))
        return lhs.shape

    def index_limits(self, lhs: Type, mhs: Type, rhs: Type) -> dict[str, Dim]:
        return {"rhs": lhs.shape[1]}

    def compose(self, F: Composer, lhs: TensorLike, mhs: TensorLike, rhs: TensorLike) -> TensorLike:
        columns = F.expand_dims(F.Cast(rhs, dtype=INT64), axis=1)
        return F._onnx_scatter_elements(lhs, columns, F.expand_dims(mhs, axis=1), axis=1)


@operator("_sparse_retain")
class SparseRetain(Composite):
    """Keeps the rows at the given indices, and sets the others to zero."""

    any_dtype = ("indices",)

    def index_limits(self, data: Type, indices: Type) -> dict[str, Dim]:
        return {"indices": data.shape[0]}

    def compose(self, F: Composer, data: TensorLike, indices: TensorLike) -> TensorLike:
        rows = F.Reshape(indices, shape=(-1,))
        return F._contrib_index_copy(F.zeros_like(data), rows, F.take(data, rows))


class _MaskAssign(Operator):
    """`data[mask] = value`, where the mask covers the axes from `start_axis` on."""

    any_dtype = ("mask",)
    checks_attributes = False

    start_axis: int = 0

    def infer(self, data: Type, mask: Type, *value: Type) -> Shape:
        require(0 <= self.start_axis <= data.ndim - mask.ndim, "the mask must lie within the axes of input 'data'")
        mask.expect(*data.shape[self.start_axis :][: mask.ndim])
        return data.shape

    def index_limits(self, *inputs: Type) -> dict[str, Dim]:
        return {"mask": 2}

    def assign(self, data: Array, mask: Array, value: Array) -> Array:
        out = data.copy()
        try:
            out[(slice(None),) * self.start_axis + (mask != 0,)] = value
        except ValueError:
            selected = np.count_nonzero(mask)
            raise ShapeError(f"values of shape {value.shape} do not fit the {selected} masked positions") from None
        return out


@operator("_npi_boolean_mask_assign_scalar")
class MaskAssignScalar(_MaskAssign):
    """A copy of `data` with `value` wherever the mask, which covers the axes from `start_axis` on, is not zero."""

    value: float

    def run(self, data: Array, mask: Array) -> Array:
        return self.assign(data, mask, as_element(self.value, data.dtype))


@operator("_npi_boolean_mask_assign_tensor")
class MaskAssignTensor(_MaskAssign):
    """A copy of `data` with new values wherever the mask is not zero: one for each such position, or one for all."""

    def missing_axes(self, data_ndim: int, mask_ndim: int, value_ndim: int) -> Ints:
        """The axes that `value` lacks, compared with `data[mask]`. If it lacks only one, that is the mask's."""
        count = data_ndim - mask_ndim + 1 - value_ndim
        require(count >= 0, "input 'value' has more axes than the masked part of input 'data'")
        return (self.start_axis,) if count == 1 else tuple(range(count))

    def run(self, data: Array, mask: Array, value: Array) -> Array:
        return self.assign(data, mask, np.expand_dims(value, self.missing_axes(data.ndim, mask.ndim, value.ndim)))
