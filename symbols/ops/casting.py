"""Operators that return their input, unchanged or cast to another element type."""

from __future__ import annotations

from typing import Literal

from symbols.core.dims import FLOAT16, FLOAT32, Array, DType, Shape, Type, common_shape
from symbols.core.errors import require
from symbols.core.registry import Operator, operator, variant

# Automatic mixed precision only casts between these types.
_MIXED = (FLOAT16, FLOAT32)


@operator("_copy", "identity", "_np_copy", "_npi_copy", "_copyto", "_npi_copyto", "_CrossDeviceCopy")
class Identity(Operator):
    """Returns its input."""

    def infer(self, data: Type) -> Shape:
        return data.shape

    def run(self, data: Array) -> Array:
        return data


variant(Identity, "BlockGrad", "stop_gradient", "_sparse_stop_gradient", "_npx_stop_gradient")
variant(Identity, "make_loss", "_sparse_make_loss", output_names=lambda: ["loss"])


@operator("MakeLoss")
class MakeLoss(Identity):
    """Returns its input, which training treats as a loss."""

    grad_scale: float = 1
    valid_thresh: float = 0
    normalization: Literal["batch", "null", "valid"] = "null"


@operator("_contrib_gradientmultiplier")
class GradientMultiplier(Identity):
    """Returns its input; training scales the gradient."""

    scalar: float = 1
    is_int: bool = True


@operator("cast_storage", "_sparse_cast_storage")
class CastStorage(Identity):
    """Returns its input: all arrays are stored as dense arrays."""

    stype: Literal["csr", "default", "row_sparse"]


@operator("IdentityAttachKLSparseReg")
class SparsenessPenalty(Operator):
    """Returns its input; training penalises units that are often active."""

    auxiliary = ("moving_avg",)

    sparseness_target: float = 0.1
    penalty: float = 0.001
    momentum: float = 0.9

    def infer(self, data: Type, moving_avg: Type) -> Shape:
        require(data.ndim >= 2, "data needs at least two axes")
        moving_avg.expect(data.shape[1])
        return data.shape

    def run(self, data: Array, moving_avg: Array) -> Array:
        return data


@operator("_identity_with_attr_like_rhs")
class IdentityLike(Operator):
    """Returns `lhs`, which must have the same shape as `rhs`."""

    shape_inputs = ("rhs",)

    def infer(self, lhs: Type, rhs: Type) -> Shape:
        return common_shape(lhs, rhs)

    def run(self, lhs: Array, rhs: Array) -> Array:
        return lhs


@operator("Cast", "cast", "_npi_cast", "_npx_cast")
class Cast(Identity):
    """Converts to another element type. Fractions are truncated towards zero."""

    copies_values = True
    dtype: DType


@operator("amp_cast", "_npi_amp_cast")
class AmpCast(Cast):
    """Converts float16 and float32 data to another element type, and returns other data unchanged."""

    def infer_dtype(self, data: Type) -> DType:
        return self.dtype if data.default_dtype(FLOAT32) in _MIXED else data.dtype


@operator("amp_multicast", "_npi_amp_multicast")
class AmpMulticast(Operator):
    """Casts its float16 and float32 inputs to the widest type among them or, with `cast_narrow`, the narrowest."""

    num_outputs: int
    cast_narrow: bool = False

    def validate(self) -> None:
        require(self.num_outputs > 0, "num_outputs must be positive")

    def output_count(self) -> int:
        return self.num_outputs

    def infer_dtype(self, *data: Type) -> list[DType]:
        require(len(data) == self.num_outputs, f"num_outputs is {self.num_outputs}, but there are {len(data)} inputs")
        dtypes = [each.default_dtype(FLOAT32) for each in data]
        preferred = FLOAT16 if self.cast_narrow else FLOAT32
        return [preferred if each in _MIXED and preferred in dtypes else each for each in dtypes]

    def infer(self, *data: Type) -> list[Shape]:
        return [each.shape for each in data]

    def run(self, *data: Array) -> list[Array]:
        return list(data)
