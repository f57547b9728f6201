"""Reading, writing and finding indices."""

from __future__ import annotations

from typing import Literal

import numpy as np

from mx2onnx.importer.context import Context
from mx2onnx.importer.registry import imports
from mx2onnx.importer.tensor import Tensor
from symbols.core.dims import INT64, normalize_axis, same
from symbols.core.errors import require

Reduction = Literal["none", "add", "mul", "max", "min"]


@imports("Gather")
def gather(g: Context, x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    size = x.shape[normalize_axis(axis, x.ndim)]
    if indices.const is None or np.all(indices.const >= 0):
        return g.mx.take(x, indices, axis=axis, mode="raise")
    if isinstance(size, int):  # real MXNet only accepts a negative index in mode "wrap"
        return g.mx.take(x, g.Where(indices < 0, indices + size, indices), axis=axis, mode="raise")
    return g.mx.take(x, indices, axis=axis, mode="wrap")


@imports("GatherElements")
def gather_elements(g: Context, x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    return g.mx._onnx_gather_elements(x, indices, axis=axis)


@imports("GatherND")
def gather_nd(g: Context, x: Tensor, indices: Tensor, batch_dims: int = 0) -> Tensor:
    rows = g.moveaxis(g.cast(indices if indices.ndim > 1 else g.Unsqueeze(indices, [0]), INT64), -1, 0)
    batches = [g.Expand(g.positions(rows, 1 + axis), [1, *g.sizes(rows)[1:]]) for axis in range(batch_dims)]
    out = g.mx.gather_nd(x, g.Concat(*batches, rows, axis=0))
    return out if indices.ndim > 1 else g.Squeeze(out, [0])


@imports("Scatter", "ScatterElements")
def scatter_elements(
    g: Context, x: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: Reduction = "none"
) -> Tensor:
    return g.mx._onnx_scatter_elements(x, indices, updates, axis=axis, reduction=reduction)


@imports("ScatterND")
def scatter_nd(g: Context, x: Tensor, indices: Tensor, updates: Tensor, reduction: Reduction = "none") -> Tensor:
    return g.mx._onnx_scatter_nd(x, indices, updates, reduction=reduction)


@imports("TensorScatter")
def tensor_scatter(
    g: Context,
    cache: Tensor,
    update: Tensor,
    write_indices: Tensor | None = None,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Tensor:
    places = g.positions(update, axis) + (0 if write_indices is None else g.along(write_indices, 0, update.ndim))
    places = places if mode == "linear" else places % g.size(cache, axis)
    return g.ScatterElements(cache, g.Expand(places, g.Shape(update)), update, axis)


@imports("OneHot")
def one_hot(g: Context, indices: Tensor, depth: Tensor, values: Tensor, axis: int = -1) -> Tensor:
    count, chosen = g.cast(depth, INT64), g.Unsqueeze(g.cast(indices, INT64), [axis])
    classes = g.along(g.Range(0, count, 1), axis, chosen.ndim)
    return g.Where(
        g.Equal(chosen, classes) | g.Equal(chosen, classes - count), g.Gather(values, 1), g.Gather(values, 0)
    )


@imports("NonZero")
def nonzero(g: Context, x: Tensor) -> Tensor:
    return g.mx._onnx_nonzero(x)


@imports("Compress")
def compress(g: Context, x: Tensor, condition: Tensor, axis: int | None = None) -> Tensor:
    return g.Gather(g.Reshape(x, [-1]) if axis is None else x, g.Squeeze(g.NonZero(condition), [0]), axis or 0)


@imports("Unique")
def unique(g: Context, x: Tensor, axis: int | None = None, sorted: bool = True) -> list[Tensor]:
    return g.mx._onnx_unique(g.Reshape(x, [-1]) if axis is None else x, axis=axis, sorted=sorted)


@imports("TopK")
def top_k(g: Context, x: Tensor, k: Tensor, axis: int = -1, largest: bool = True, sorted: bool = True) -> list[Tensor]:
    count = k.entries().item()
    require(not isinstance(count, int) or count >= 0, "k cannot be negative")
    is_all = count is not None and same(count, x.shape[normalize_axis(axis, x.ndim)])
    fixed = count if isinstance(count, int) else 0  # to MXNet, 0 means all
    results = g.mx.topk(x, axis=axis, k=fixed, ret_typ="both", is_ascend=not largest, dtype=INT64)
    return results if fixed or is_all else [g.Slice(each, [0], g.Reshape(k, [1]), [axis]) for each in results]


@imports("ReverseSequence")
def reverse_sequence(g: Context, x: Tensor, sequence_lens: Tensor, batch_axis: int, time_axis: Literal[0, 1]) -> Tensor:
    out = g.mx.SequenceReverse(g.moveaxis(x, time_axis, 0), sequence_lens, use_sequence_length=True)
    return g.moveaxis(out, 0, time_axis)
