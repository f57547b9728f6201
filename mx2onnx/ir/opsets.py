"""What ONNX defines at each opset, and what of it onnxruntime can run."""

from __future__ import annotations

import functools
from pathlib import Path

import numpy as np
import onnx

from symbols.core.dims import DTYPES, FLOAT32, FLOAT64, DType
from symbols.core.errors import UnsupportedError

OPSETS = range(12, 29)
DEFAULT_OPSET = 17
GAPS_FILE = Path(__file__).with_name("runtime_gaps.txt")

# What to compute in when a type has no kernel: the first that holds its values, else the widest there is.
_STAND_INS = tuple(np.dtype(name) for name in ("int32", "int64", "float32", "float64"))


def chosen(opset: int | None) -> int:
    if opset is not None and opset not in OPSETS:
        raise UnsupportedError(f"opset {opset!r} is not supported; choose one from {OPSETS[0]} to {OPSETS[-1]}")
    return DEFAULT_OPSET if opset is None else int(opset)


@functools.cache
def schema(op_type: str, opset: int) -> onnx.defs.OpSchema:
    return onnx.defs.get_schema(op_type, opset)


def element_type(dtype: DType) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(dtype)


def tensor_type(dtype: DType) -> str:
    """An element type as schemas spell it."""
    return f"tensor({onnx.TensorProto.DataType.Name(element_type(dtype)).lower()})"


@functools.cache
def gaps() -> dict[tuple[str, str, int], list[str]]:
    """The element types that have no kernel, by operator, type parameter and opset."""
    rows = (line.split() for line in GAPS_FILE.read_text().splitlines() if not line.startswith("#"))
    return {
        (op_type, parameter, opset): missing
        for op_type, parameter, first, last, *missing in rows
        for opset in range(int(first), int(last) + 1)
    }


@functools.cache
def usable_dtypes(op_type: str, parameter: str, opset: int) -> list[DType]:
    """The element types that both ONNX and onnxruntime accept for a type parameter."""
    constraints = {each.type_param_str: each.allowed_type_strs for each in schema(op_type, opset).type_constraints}
    allowed, missing = constraints.get(parameter, [parameter]), gaps().get((op_type, parameter, opset), [])
    return [dtype for dtype in DTYPES if tensor_type(dtype) in allowed and dtype.name not in missing]


@functools.cache
def is_available(op_type: str, opset: int) -> bool:
    """Whether the opset has the operator, and onnxruntime can run it."""
    if not onnx.defs.has(op_type, opset):
        return False
    parameters = [each.type_param_str for each in schema(op_type, opset).type_constraints]
    return all(usable_dtypes(op_type, each, opset) for each in parameters if (op_type, each, opset) in gaps())


def require_available(op_type: str, opset: int) -> None:
    if not is_available(op_type, opset):
        working = ", ".join(str(each) for each in OPSETS if is_available(op_type, each)) or "none"
        raise UnsupportedError(f"it needs ONNX's {op_type}, which does not run at opset {opset}; these work: {working}")


def working_dtype(op_type: str, parameter: str, opset: int, dtype: DType) -> DType:
    """The element type in which to compute an operator on `dtype`: itself, unless that has no kernel."""
    usable = usable_dtypes(op_type, parameter, opset)
    holding = [each for each in _STAND_INS if np.can_cast(dtype, each)]
    return next((each for each in (dtype, *holding, FLOAT64, FLOAT32) if each in usable), usable[-1])
