"""Indexing operators of ONNX that MXNet does not have. Imported models use them."""

from __future__ import annotations

from typing import Literal

import numpy as np

from symbols.core.dims import FLOAT32, INT64, Array, Dim, DType, Shape, Size, Type, normalize_axis, replace_dims
from symbols.core.errors import require
from symbols.core.registry import Operator, operator
from symbols.ops.onnx_shapes import ValueChecked
from symbols.runtime import kernels

_REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


class _Elementwise(ValueChecked):
    """Each index replaces its own coordinate along `axis`."""

    any_dtype = ("indices",)

    axis: int = 0

    def index_shape(self, data: Type, indices: Type) -> Shape:
        normalize_axis(self.axis, data.ndim)
        return indices.expect(*[None] * data.ndim)

    def index_limits(self, data: Type, *others: Type) -> dict[str, Dim]:
        return {"indices": data.shape[self.axis]}

    def coordinates(self, indices: Array) -> tuple[Array, ...]:
        grid: list[Array] = list(np.indices(indices.shape, sparse=True))
        grid[self.axis] = indices.astype(INT64)
        return tuple(grid)


@operator("_onnx_gather_elements")
class GatherElements(_Elementwise):
    """ONNX's GatherElements."""

    def infer(self, data: Type, indices: Type) -> Shape:
        return self.index_shape(data, indices)

    def run(self, data: Array, indices: Array) -> Array:
        return data[self.coordinates(indices)]


class Scatter(ValueChecked):
    any_dtype = ("indices",)

    reduction: Literal["none", "add", "mul", "max", "min"] = "none"

    def coordinates(self, indices: Array) -> tuple[Array, ...]:
        raise NotImplementedError

    def run(self, data: Array, indices: Array, updates: Array) -> Array:
        out = data.copy()
        if self.reduction == "none":
            out[self.coordinates(indices)] = updates
        else:
            _REDUCTIONS[self.reduction].at(out, self.coordinates(indices), updates)
        return out


@operator("_onnx_scatter_elements")
class ScatterElements(_Elementwise, Scatter):
    """ONNX's ScatterElements. `add` and `mul` export from opset 16, `max` and `min` from 18."""

    def infer(self, data: Type, indices: Type, updates: Type) -> Shape:
        updates.expect(*self.index_shape(data, indices))
        return data.shape


@operator("_onnx_scatter_nd")
class ScatterND(Scatter):
    """ONNX's ScatterND. `add` and `mul` export from opset 16, `max` and `min` from 18."""

    def infer(self, data: Type, indices: Type, updates: Type) -> Shape:
        require(indices.ndim, "indices needs at least one axis")
        if isinstance(depth := indices.shape[-1], int):
            require(depth <= data.ndim, f"each index has {depth} coordinates, but data has only {data.ndim} axes")
            updates.expect(*indices.shape[:-1], *data.shape[depth:])
        return data.shape

    def coordinates(self, indices: Array) -> tuple[Array, ...]:
        return tuple(np.moveaxis(indices.astype(INT64), -1, 0))


@operator("_onnx_nonzero")
class NonZero(Operator):
    """ONNX's NonZero: the coordinates of the elements that are not 0, with a row for each axis."""

    def infer_dtype(self, data: Type) -> DType:
        return INT64

    def infer(self, data: Type) -> Shape:
        require(data.ndim, "data must have at least one axis")
        return data.ndim, Size()

    def run(self, data: Array) -> Array:
        return np.array(data.nonzero())


@operator("_onnx_unique")
class Unique(Operator):
    """ONNX's Unique along an axis: the distinct slices, their first indices, the inverse indices and the counts."""

    axis: int = 0
    sorted: bool = True

    def output_count(self) -> int:
        return 4

    def infer_dtype(self, data: Type) -> list[DType]:
        return [data.default_dtype(FLOAT32), INT64, INT64, INT64]

    def infer(self, data: Type) -> list[Shape]:
        axis, count = normalize_axis(self.axis, data.ndim), Size()
        return [replace_dims(data.shape, {axis: count}), (count,), (data.shape[axis],), (count,)]

    def run(self, data: Array) -> list[Array]:
        _, firsts, inverse, counts = np.unique(data, True, True, True, self.axis)
        order = np.arange(len(firsts)) if self.sorted else np.argsort(firsts)
        return [data.take(firsts[order], self.axis), firsts[order], np.argsort(order)[inverse.ravel()], counts[order]]


@operator("_onnx_nms")
class NonMaxSuppression(Operator):
    """ONNX's NonMaxSuppression: a row of (image, class, box) for each selected box."""

    floats_only = True
    any_dtype = ("limit",)

    center_point_box: bool = False
    has_floor: bool = False

    def takes(self, name: str) -> bool:
        return self.has_floor

    def infer_dtype(self, *inputs: Type | None) -> DType:
        super().infer_dtype(*inputs)
        return INT64

    def infer(self, boxes: Type, scores: Type, *settings: Type | None) -> Shape:
        images, count, _ = boxes.expect(None, None, 4)
        scores.expect(images, None, count)
        for each in filter(None, settings):
            each.expect(1)
        return Size(), 3

    def run(self, boxes: Array, scores: Array, limit: Array, overlap: Array, floor: Array | None = None) -> Array:
        first, second = boxes[..., :2], boxes[..., 2:]
        if self.center_point_box:
            first, second = first - second / 2, first + second / 2
        corners = np.concatenate([np.minimum(first, second), np.maximum(first, second)], 2)
        rows = [np.empty((0, 3), INT64)]
        for image, kind in np.ndindex(scores.shape[:2]) if limit > 0 else ():
            order = np.argsort(-scores[image, kind], kind="stable")
            order = order if floor is None else order[scores[image, kind, order] > floor]
            kept = order[kernels.boxes.survivors(corners[image, order], overlap.item(), limit=int(limit.item()))]
            rows.append(np.stack(np.broadcast_arrays(image, kind, kept), 1))
        return np.concatenate(rows)
