"""Constants, sizes, and operators that rearrange a tensor.

Where sizes are known these become MXNet's own operators, and otherwise ones that read them from a tensor.
"""

from __future__ import annotations

import itertools
import math
from operator import attrgetter
from typing import Any, Literal

import numpy as np

from mx2onnx.importer.context import Context, known_sizes
from mx2onnx.importer.registry import imports
from mx2onnx.importer.tensor import Entry, Tensor
from symbols.core.attrs import Ints
from symbols.core.dims import (
    FLOAT32,
    INT64,
    Array,
    Dim,
    DType,
    Size,
    broadcast,
    normalize_axes,
    product,
    same,
)
from symbols.core.errors import UnsupportedError, require
from symbols.ops.onnx_shapes import Range, onnx_slice

_END = 2**31 - 1
"""A slice bound of at least this magnitude means the end of the axis."""


def _entries(vector: Tensor, least: float = -math.inf) -> list[Any]:
    """What is known of each size in a vector. Its length determines a rank, so it must be known."""
    if not vector.type.is_static:
        raise UnsupportedError("the rank of the result is not known")
    entries = vector.entries().ravel().tolist()
    require(
        not any(isinstance(each, int) and each < least for each in entries), f"{entries} contains a size below {least}"
    )
    return entries


@imports("Constant")
def constant(
    g: Context,
    value: Array | None = None,
    value_float: Tensor | None = None,
    value_floats: Tensor | None = None,
    value_int: Tensor | None = None,
    value_ints: Tensor | None = None,
) -> Tensor:
    return g.tensor(
        next(each for each in (value, value_float, value_floats, value_int, value_ints) if each is not None)
    )


@imports("ConstantOfShape")
def constant_of_shape(g: Context, shape: Tensor, value: Array | None = None) -> Tensor:
    return g.Expand(g.constant(0, FLOAT32) if value is None else g.constant(value.item(), value.dtype), shape)


@imports("Range")
def range_(g: Context, start: Tensor, limit: Tensor, delta: Tensor, stash_type: int = 1) -> Tensor:
    bounds = [g.Reshape(each, []) for each in (start, limit, delta)]
    first, last, step = (each.entries().item() for each in bounds)
    if len(arrays := [each.const for each in bounds if each.const is not None]) == 3:
        return g.constant(Range(shape=(-1,)).compute(*arrays)[0])
    return g.sized("_onnx_range", [last if (first, step) == (0, 1) and isinstance(last, Size) else None], *bounds)


@imports("EyeLike")
def eye_like(g: Context, x: Tensor, dtype: DType | None = None, k: int = 0) -> Tensor:
    return g.Equal(g.positions(x, 1), g.positions(x, 0) + k)


@imports("Trilu")
def trilu(g: Context, x: Tensor, k: Tensor | None = None, upper: bool = True) -> Tensor:
    columns, diagonal = g.positions(x, -1), g.positions(x, -2) + (0 if k is None else k)
    return g.Where(columns >= diagonal if upper else columns <= diagonal, x, x.like(0))


@imports("Shape")
def shape_of(g: Context, x: Tensor, start: int = 0, end: int | None = None) -> Tensor:
    whole = (
        g.constant(x.type.static_shape, INT64)
        if x.type.is_static
        else g.with_entries(g.mx.shape_array(x), np.array(x.shape, object))
    )
    return whole if (start, end) == (0, None) else g.Slice(whole, [start], [x.ndim if end is None else end])


@imports("Size")
def size_of(g: Context, x: Tensor) -> Tensor:
    return g.with_entries(g.Reshape(g.mx.size_array(x), []), np.array(x.type.size, object))


@imports("Reshape")
def reshape(g: Context, x: Tensor, shape: Tensor, allowzero: bool = False) -> Tensor:
    wanted = _entries(shape, least=-1)
    require(wanted.count(-1) < 2, f"{wanted} contains more than one -1")
    require(allowzero or 0 not in wanted[x.ndim :], f"{wanted} copies a size that shape {x.shape} does not have")
    dims = [x.shape[at] if dim == 0 and not allowzero else dim for at, dim in enumerate(wanted)]
    kept = [dim is not None and at < x.ndim and same(dim, x.shape[at]) for at, dim in enumerate(dims)]
    if len(dims) == x.ndim and all(kept):
        return x
    # MXNet's Reshape can copy sizes (0) and infer one (-1), but cannot infer it if a copied size is zero at run time.
    codes = [0 if keep and isinstance(dim, Size) else code for keep, dim, code in zip(kept, dims, known_sizes(dims))]
    if codes.count(-1) <= (-1 in dims or 0 not in codes) and dims and 0 not in dims:
        result = g.mx.Reshape(x, shape=codes)
        result.type.expect(*(dim if isinstance(dim, Size) else None for dim in dims))
        return result
    if all(isinstance(dim, int) for dim in dims):
        return g.mx._np_reshape(x, newshape=dims)
    if -1 in dims:
        others = [dim for dim in dims if dim != -1]
        dims[dims.index(-1)] = None if None in others or 0 in others else x.type.size // product(others)
    return g.sized("_onnx_reshape", dims, x, shape, allowzero=allowzero)


@imports("Flatten")
def flatten(g: Context, x: Tensor, axis: int = 1) -> Tensor:
    if axis == 1:
        return g.mx.Flatten(x)
    return g.Reshape(x, [math.prod(g.sizes(x)[:axis]), math.prod(g.sizes(x)[axis:])], allowzero=True)


@imports("Squeeze")
def squeeze(g: Context, x: Tensor, axes: Ints | None = None) -> Tensor:
    if not axes and not x.type.is_static:
        result = g.mx._np_squeeze(x)
        result.may_lose_axes = True
        return result
    axes = axes or tuple(axis for axis, dim in enumerate(x.shape) if dim == 1)
    return g.apply("squeeze" if len(axes) < x.ndim else "_np_squeeze", x, axis=axes)[0] if axes else x


@imports("Unsqueeze")
def unsqueeze(g: Context, x: Tensor, axes: Ints) -> Tensor:
    for axis in sorted(normalize_axes(axes, x.ndim + len(axes))):
        x = g.mx.expand_dims(x, axis=axis)
    return x


@imports("Transpose")
def transpose(g: Context, x: Tensor, perm: Ints | None = None) -> Tensor:
    order = tuple(reversed(range(x.ndim))) if perm is None else perm
    return x if order == tuple(range(x.ndim)) else g.mx.transpose(x, axes=order)


@imports("Expand")
def expand(g: Context, x: Tensor, shape: Tensor) -> Tensor:
    wanted = [Size() if dim is None else dim for dim in _entries(shape, least=0)]
    x = g.Unsqueeze(x, range(len(wanted) - x.ndim))
    dims = broadcast(x.shape, wanted)
    codes = [0 if same(dim, had) else code for dim, had, code in zip(dims, x.shape, known_sizes(dims))]
    if all(map(same, dims, x.shape)):
        return x
    if -1 in codes or 0 in dims:
        return g.sized("_onnx_expand", dims, x, shape)
    return g.mx.broadcast_to(x, shape=codes)


@imports("Tile")
def tile(g: Context, x: Tensor, repeats: Tensor) -> Tensor:
    counts = _entries(repeats, least=0)
    require(len(counts) == x.ndim, f"there are {len(counts)} repeats for {x.ndim} axes")
    if repeats.const is not None and 0 not in counts:
        return x if set(counts) <= {1} else g.mx.tile(x, reps=counts)
    return g.sized("_onnx_tile", [None if n is None else dim * n for dim, n in zip(x.shape, counts)], x, repeats)


@imports("Concat")
def concat(g: Context, *inputs: Tensor, axis: int) -> Tensor:
    return inputs[0] if len(inputs) == 1 else g.mx.Concat(*inputs, dim=axis)


@imports("Split")
def split(
    g: Context, x: Tensor, split: Tensor | None = None, axis: int = 0, num_outputs: int | None = None, outputs: int = 1
) -> list[Tensor]:
    size = g.size(x, axis)
    if split is None:
        lengths = [(size + outputs - 1) // outputs] * outputs  # the last part may be shorter
    else:
        lengths = (
            _entries(split, least=0) if split.const is not None else [g.Gather(split, at) for at in range(outputs)]
        )
        fits = split.const is None or isinstance(size, Tensor) or sum(lengths) == size
        require(fits and len(lengths) == outputs, f"size {size} cannot be split into {outputs} parts of {lengths}")
    if isinstance(size, int) and all(length == size / outputs for length in lengths):
        return g.apply("SliceChannel", x, num_outputs=outputs, axis=axis)
    bounds = itertools.pairwise([0, *itertools.accumulate(lengths)])
    return [g.Slice(x, [start], [end], [axis]) for start, end in bounds]


@imports("Slice")
def slice_(
    g: Context, x: Tensor, starts: Tensor, ends: Tensor, axes: Ints | None = None, steps: Ints | None = None
) -> Tensor:
    firsts, lasts = _entries(starts), _entries(ends)
    axes, steps = normalize_axes(axes or range(len(firsts)), x.ndim), steps or (1,) * len(firsts)
    require(len(firsts) == len(lasts) == len(axes) == len(steps), "starts, ends, axes and steps differ in length")
    require(all(steps), "a step cannot be 0")
    parts = dict(zip(axes, map(_part, firsts, lasts, steps, (x.shape[axis] for axis in axes))))
    parts = {axis: part for axis, part in parts.items() if part != slice(None)}
    if None in parts.values():
        dims = [_length(parts[axis], dim) if axis in parts else dim for axis, dim in enumerate(x.shape)]
        return g.sized("_onnx_slice", dims, x, starts, ends, axes=axes, steps=steps)
    if not parts:
        return x
    begin, end, step = zip(
        *(attrgetter("start", "stop", "step")(parts.get(at) or slice(None)) for at in range(max(parts) + 1))
    )
    return g.mx.slice(x, begin=begin, end=end, step=step if any(step) else None)


def _part(start: Entry, end: Entry, step: int, size: Dim) -> slice | None:
    """The bounds along one axis in MXNet's form, or None if MXNet cannot express them."""
    if step > 0 and isinstance(end, Size) and same(end, size):
        end = _END
    if not isinstance(start, int) or not isinstance(end, int):
        return None
    if isinstance(size, int):
        taken = range(size)[onnx_slice(start, end, step, size)]
        if not taken:
            return slice(0, 0)
        start, end = taken[0], taken[-1] + (1 if step > 0 else -1)
        end = _END if end == size else -_END if end < 0 else end
    elif step < 0 and start < -1:
        return None
    start, end = (max(-_END, min(bound, _END)) for bound in (start, end))
    is_to_end = end == (_END if step > 0 else -_END)
    return slice(None if start == 0 and step > 0 else start, None if is_to_end else end, None if step == 1 else step)


def _length(part: slice | None, size: Dim) -> int | None:
    return len(range(size)[part]) if part and isinstance(size, int) else None


@imports("Pad")
def pad(
    g: Context,
    x: Tensor,
    pads: Tensor,
    value: Tensor | None = None,
    axes: Ints | None = None,
    mode: Literal["constant", "edge", "reflect", "wrap"] = "constant",
) -> Tensor:
    if axes is not None:
        require(pads.shape == (2 * len(axes),), f"pads must have two values for each of the {len(axes)} axes")
        places = [*(axes := normalize_axes(axes, x.ndim)), *(x.ndim + axis for axis in axes)]
        order = [places.index(at) if at in places else len(places) for at in range(2 * x.ndim)]
        pads = g.Gather(g.Concat(pads, [0], axis=0), order)
    amounts, fill = _entries(pads), g.Reshape(x.like(0 if value is None else value), [])
    require(len(amounts) == 2 * x.ndim, f"there are {len(amounts)} pads for {x.ndim} axes")
    widths = list(zip(amounts[: x.ndim], amounts[x.ndim :]))
    if set(amounts) <= {0}:
        return x
    is_plain = pads.const is not None and min(amounts) >= 0 and fill.const is not None and x.dtype.kind == "f"
    if is_plain and x.ndim in (4, 5) and widths[:2] == [(0, 0)] * 2 and mode in ("constant", "edge"):
        return g.mx.Pad(x, mode=mode, pad_width=sum(widths, ()), constant_value=fill.const)
    if is_plain and mode == "constant":
        return g.mx._npi_pad(x, pad_width=widths, constant_value=fill.const)
    dims = [None if None in pair else dim + pair[0] + pair[1] for dim, pair in zip(x.shape, widths)]
    return g.sized("_onnx_pad", dims, x, pads, fill if mode == "constant" else None, mode=mode)


@imports("DepthToSpace")
def depth_to_space(g: Context, x: Tensor, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    x = x if mode == "DCR" else _regrouped(g, x, -1, blocksize**2)
    return g.mx.depth_to_space(x, block_size=blocksize)


@imports("SpaceToDepth")
def space_to_depth(g: Context, x: Tensor, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    out = g.mx.space_to_depth(x, block_size=blocksize)
    return out if mode == "DCR" else _regrouped(g, out, blocksize**2, -1)


def _regrouped(g: Context, x: Tensor, rows: int, columns: int) -> Tensor:
    """Transpose the channels as a matrix of the given size."""
    matrices = g.mx.Reshape(x, shape=(0, -4, rows, columns, -2))
    return g.mx.Reshape(g.moveaxis(matrices, 1, 2), shape=(0, -3, -2))
