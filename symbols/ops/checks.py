"""Operators that test a condition on whole tensors."""

from __future__ import annotations

import numpy as np

from symbols.core.dims import BOOL, FLOAT32, Array, DType, Shape, Type, common_shape
from symbols.core.errors import require
from symbols.core.registry import Operator, operator


@operator("_contrib_allclose")
class AllClose(Operator):
    """1 if `|a - b| <= atol + rtol * |b|` for all elements, and 0 otherwise."""

    rtol: float = 1e-5
    atol: float = 1e-8
    equal_nan: bool = True

    def infer_dtype(self, a: Type, b: Type) -> DType:
        super().infer_dtype(a, b)
        return np.dtype(np.uint8)

    def infer(self, a: Type, b: Type) -> Shape:
        common_shape(a, b)
        return ()

    def run(self, a: Array, b: Array) -> Array:
        dtype = np.promote_types(a.dtype, FLOAT32)
        return np.array(np.allclose(a.astype(dtype), b.astype(dtype), self.rtol, self.atol, self.equal_nan))


@operator("_npx_constraint_check")
class ConstraintCheck(Operator):
    """Returns true if all elements are true, and otherwise raises an error with `msg`.

    An exported model fails with an index that is out of range, since ONNX has no other way to stop.
    """

    msg: str = "Constraint violated."

    def infer_dtype(self, input: Type) -> DType:
        input.expect_dtype(BOOL)
        return BOOL

    def infer(self, input: Type) -> Shape:
        return ()

    def run(self, input: Array) -> Array:
        require(input.all(), f"the model's own check of its values failed: {self.msg!r}")
        return np.array(True)
