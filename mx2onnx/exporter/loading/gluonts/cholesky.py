"""Replaces the one function of GluonTS that branches on a tensor's values with an equivalent that does not."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator
from types import ModuleType

from numpy.typing import DTypeLike

from symbols.dsl.tensor import Tensor

# The defaults of `gluonts.mx.linalg_util.jitter_cholesky`, which DeepState uses.
_JITTERS = [1e-6 * 10**attempt for attempt in range(10)]


@contextlib.contextmanager
def traceable_cholesky() -> Iterator[None]:
    members = vars(importlib.import_module("gluonts.mx.distribution.lds"))
    original, members["jitter_cholesky"] = members["jitter_cholesky"], _jitter_cholesky
    try:
        yield
    finally:
        members["jitter_cholesky"] = original


def _jitter_cholesky(F: ModuleType, matrix: Tensor, size: int, float_type: DTypeLike) -> Tensor:
    """Factorise a batch of matrices, with the least jitter on their diagonals that makes all positive definite.

    GluonTS tries one amount after another until a factorisation succeeds. Here all are computed, and one is selected.
    """
    identity = F.expand_dims(F.eye(size, dtype=float_type), axis=0)
    mean_diagonal = F.sum(F.broadcast_mul(matrix, identity), axis=(1, 2), keepdims=True) / size
    step = F.broadcast_mul(mean_diagonal, identity)
    result, *attempts = (F.linalg.potrf(matrix + step * jitter) for jitter in reversed([0, *_JITTERS]))
    for attempt in attempts:
        total = F.sum(attempt).reshape((1, 1, 1))
        has_failed = F.broadcast_like(total != total, attempt)  # a failed factorisation is NaN
        result = F.where(has_failed, result, attempt)
    return result
