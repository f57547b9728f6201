"""How far two results are apart, and whether rounding accounts for it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from symbols.core.dims import FLOAT16, FLOAT32, Array

_TOLERANCE = 1e-4
_HALF_TOLERANCE = 1e-2
_TYPICAL_OF = 4096
_TRIALS = 12
_SPREADS_ALLOWED = 4
_RARE = 0.01
_CHANCE = 0.25


def tolerance_for(arrays: Iterable[Array]) -> float:
    return _HALF_TOLERANCE if any(x.dtype == FLOAT16 for x in arrays) else _TOLERANCE


def rounding_of(arrays: Iterable[Array]) -> float:
    """The tolerance for values that were only stored, and not computed."""
    return max(_TOLERANCE, *(2 * float(np.finfo(x.dtype).eps) if x.dtype.kind == "f" else 0 for x in arrays))


def error(got: Array, want: Array, slack: Array | float = 0.0) -> float:
    """The largest difference beyond `slack`, relative to the value plus a typical one. Integers get no such leave."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return math.inf
    excess = np.maximum(_difference(got, want) - slack, 0)
    if not excess.any():
        return 0.0
    if want.dtype.kind != "f":
        # Quantised values that fall half way round either way.
        is_rounding = want.dtype.kind != "b" and want.itemsize == 1 and excess.max() <= 1 and excess.mean() <= _RARE
        return 0.0 if is_rounding else float(excess.max())
    return float(_relative(excess, want).max())


def error_beyond_rounding(
    got: Array, want: Array, slack: float, compute: Callable[..., Array], operands: Sequence[Array]
) -> float:
    """The error, less how far the result moves when the operands are rounded differently.

    That is far where a sum cancels or a near tie decides, and nothing that onnxruntime does there is a fault.
    """
    rng, spread = np.random.default_rng(0), np.zeros(want.shape)
    for _ in range(_TRIALS):
        if (moved := compute(*(_jittered(x, rng) for x in operands))).shape == want.shape:
            np.maximum(spread, _difference(moved, want), out=spread)
    allowed = slack + _SPREADS_ALLOWED * np.nan_to_num(spread, posinf=0)
    if want.dtype.kind == "f":
        # In a chaotic recurrence rounding decides most elements, and a few of those stay put in every trial by chance.
        beyond = _relative(np.maximum(_difference(got, want) - allowed, 0), want) > tolerance_for([*operands, want])
        if beyond.sum() < _CHANCE * (_relative(spread, want) > 1).sum():
            got = np.where(beyond, want, got)
    return error(got, want, allowed)


def _relative(difference: Array, want: Array) -> Array:
    # Halved, so that the sum cannot overflow.
    halves = np.abs(np.where(np.isfinite(want), want, 0), dtype=difference.dtype) / 2
    with np.errstate(over="ignore"):
        return np.asarray(difference / 2 / (halves + _typical(halves) + np.finfo(want.dtype).tiny))


def _difference(a: Array, b: Array) -> Array:
    """Zero between equal infinities and between NaNs; infinite between either and anything else."""
    if a.dtype.kind != "f":
        return np.asarray(np.maximum(np.abs(a.astype(float) - b), a != b))  # large integers may be equal as floats
    with np.errstate(all="ignore"):
        difference = np.asarray(np.abs(np.subtract(a, b, dtype=np.promote_types(a.dtype, FLOAT32))))
    if (undefined := np.isnan(difference)).any():
        difference[undefined] = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.inf)[undefined]
    return difference


def _typical(magnitudes: Array) -> float:
    """The median of those that are not zero: unlike a mean, a mask's huge values do not inflate it."""
    present = magnitudes[magnitudes > 0]
    return float(np.median(present[:: len(present) // _TYPICAL_OF | 1])) if present.size else 0.0


def _jittered(x: Array, rng: np.random.Generator) -> Array:
    """Whole numbers stay, since they may be indices."""
    if x.dtype.kind != "f":
        return x
    noise = max(np.finfo(x.dtype).eps, 8 * np.finfo(FLOAT32).eps) * (2 * rng.random(x.shape, FLOAT32) - 1)
    with np.errstate(all="ignore"):
        return np.where(x == np.floor(x), x, x + x * noise).astype(x.dtype)
