"""Reductions over axes, running sums and softmax."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mx2onnx.importer.context import Context
from mx2onnx.importer.registry import imports
from mx2onnx.importer.tensor import Tensor
from symbols.core.attrs import Ints
from symbols.core.dims import BOOL, normalize_axes, normalize_axis


def _reduce(g: Context, kind: str, x: Tensor, axes: Ints, keepdims: bool) -> Tensor:
    if not axes:
        return x
    if kind in ("max", "min") and any(x.shape[axis] == 0 for axis in axes):
        return g.Expand(x.like(_neutral(x, kind)), g.Shape(_reduce(g, "sum", x, axes, keepdims)))
    if keepdims or len(axes) < x.ndim:
        return g.apply(kind, x, axis=axes, keepdims=keepdims)[0]
    # Only the operators of mx.np give scalars.
    return g.apply("_npi_mean" if kind == "mean" else f"_np_{kind}", x)[0]


def _neutral(x: Tensor, kind: str) -> float:
    """The maximum or the minimum of no elements."""
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min if kind == "max" else np.iinfo(x.dtype).max
    if x.dtype == BOOL:
        return kind == "min"
    return -math.inf if kind == "max" else math.inf


def _log_sum_exp(g: Context, x: Tensor, axes: Ints, keepdims: bool) -> Tensor:
    peak = _reduce(g, "max", x, axes, True)
    peak = g.Where(g.IsInf(peak), x.like(0), peak)
    out = g.Log(_reduce(g, "sum", g.Exp(x - peak), axes, True)) + peak
    return out if keepdims or not axes else g.Squeeze(out, axes)


_REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "ReduceSum": lambda g, x, *where: _reduce(g, "sum", x, *where),
    "ReduceMean": lambda g, x, *where: _reduce(g, "mean", x, *where),
    "ReduceProd": lambda g, x, *where: _reduce(g, "prod", x, *where),
    "ReduceMax": lambda g, x, *where: _reduce(g, "max", x, *where),
    "ReduceMin": lambda g, x, *where: _reduce(g, "min", x, *where),
    "ReduceL1": lambda g, x, *where: _reduce(g, "sum", g.Abs(x), *where),
    "ReduceL2": lambda g, x, *where: g.Sqrt(_reduce(g, "sum", g.widened(x) * g.widened(x), *where)),
    "ReduceSumSquare": lambda g, x, *where: _reduce(g, "sum", x * x, *where),
    "ReduceLogSum": lambda g, x, *where: g.Log(_reduce(g, "sum", x, *where)),
    "ReduceLogSumExp": lambda g, x, *where: _log_sum_exp(g, g.widened(x), *where),
}


def _reversed(g: Context, x: Tensor, axis: int) -> Tensor:
    return g.mx.reverse(x, axis=normalize_axes([axis], x.ndim))  # real MXNet does not accept a negative axis here


def _register_reduction(op_type: str, formula: Callable[..., Tensor]) -> None:
    @imports(op_type)
    def reduction(
        g: Context, x: Tensor, axes: Ints = (), keepdims: bool = True, noop_with_empty_axes: bool = False
    ) -> Tensor:
        return formula(g, x, normalize_axes(axes if axes or noop_with_empty_axes else range(x.ndim), x.ndim), keepdims)


def _register_search(op_type: str) -> None:
    @imports(op_type)
    def search(g: Context, x: Tensor, axis: int = 0, keepdims: bool = True, select_last_index: bool = False) -> Tensor:
        ordered = _reversed(g, x, axis) if select_last_index else x
        (found,) = g.apply(f"_npi_{op_type.lower()}", ordered, axis=axis, keepdims=keepdims)
        return g.size(x, axis) - 1 - found if select_last_index else found


def _register_probabilities(op_type: str, formula: Callable[[Context, Tensor, int], Tensor]) -> None:
    @imports(op_type, since=13)
    def along_axis(g: Context, x: Tensor, axis: int) -> Tensor:
        return formula(g, x, axis)

    @imports(op_type)
    def over_trailing_axes(g: Context, x: Tensor, axis: int) -> Tensor:
        if normalize_axis(axis, x.ndim) == x.ndim - 1:
            return formula(g, x, -1)
        return g.mx.reshape_like(formula(g, g.Flatten(x, axis), -1), x)


for _op_type, _formula in _REDUCTIONS.items():
    _register_reduction(_op_type, _formula)
_register_search("ArgMax")
_register_search("ArgMin")
_register_probabilities("Softmax", lambda g, x, axis: g.mx.softmax(x, axis=axis))
_register_probabilities("LogSoftmax", lambda g, x, axis: g.mx.log_softmax(x, axis=axis))
_register_probabilities("Hardmax", lambda g, x, axis: g.Equal(g.ArgMax(x, axis), g.positions(x, axis)))


@imports("CumSum")
def cumsum(g: Context, x: Tensor, axis: int, exclusive: bool = False, reverse: bool = False) -> Tensor:
    if reverse:
        return _reversed(g, cumsum(g, _reversed(g, x, axis), axis, exclusive), axis)
    if exclusive:
        x = g.Pad(x, [1, -1], axes=[axis])
    return g.mx._np_cumsum(x, axis=axis)
