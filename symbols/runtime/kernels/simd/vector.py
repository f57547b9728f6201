"""A numba type for floats in vector registers. numba's own vectoriser cannot keep a tile of sums in registers.

Vectors support ``+``, ``-``, ``*`` and ``/``, with each other and with numbers. A vector may span several registers,
in which case LLVM splits each operation.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import lower_builtin, models, register_model, type_callable

from symbols.runtime.kernels.simd.codegen import (
    FLOAT_IR,
    INT32_IR,
    INT64_IR,
    Emission,
    call,
    emit_broadcast,
    emit_load,
    emit_mask,
    emit_prefetch,
    emit_store,
    primitive,
)
from symbols.runtime.kernels.simd.processor import LANES


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")

    if TYPE_CHECKING:  # for numba, `_define_arithmetic` defines these

        def __add__(self, other: Vector | float) -> Vector: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __add__


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(FLOAT_IR, vector.lanes))


def _as_vectors(code: Emission, *arguments: ir.Value) -> list[ir.Value]:
    """Broadcast each argument that is a number to the width of the result."""
    context, builder, signature = code
    return [
        value
        if isinstance(kind, Vector)
        else emit_broadcast(builder, context.cast(builder, value, kind, types.float32), signature.return_type.lanes)
        for value, kind in zip(arguments, signature.args)
    ]


def _first_vector(*kinds: types.Type) -> Vector | None:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _define_arithmetic(function: Callable[..., object], instruction: str) -> None:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]) -> ir.Value:
        # A product and a sum may be fused. Nothing may be reordered, because `nonlinear` relies on how its sums round.
        operands = _as_vectors(Emission(context, builder, signature), *values)
        return getattr(builder, instruction)(*operands, flags=["contract"])

    type_callable(function)(lambda context: lambda left, right: _first_vector(left, right))
    for pair in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *pair)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, f"i{_name}"), _instruction)


@primitive(lambda registers: Vector(registers.literal_value * LANES)(registers))
def zeros(code: Emission, registers: ir.Value) -> ir.Value:
    """Return zeros in 1, 2 or 4 registers (LLVM compiles 3 very slowly). They also tell ``load`` how much to read."""
    return ir.VectorType(FLOAT_IR, code.signature.return_type.lanes)(None)


@primitive(lambda pointer, _, like: like(pointer, types.int64, like))
def load(code: Emission, pointer: ir.Value, index: ir.Value, like: ir.Value) -> ir.Value:
    """Read a vector as wide as ``like``, starting at ``pointer[index]``."""
    return emit_load(code.builder, code.builder.gep(pointer, [index]), like.type.count)


@primitive(lambda pointer, _, vector, __: types.void(pointer, types.int64, vector, types.int64))
def store(code: Emission, pointer: ir.Value, index: ir.Value, vector: ir.Value, count: ir.Value) -> None:
    """Write at most ``count`` lanes of a vector, starting at ``pointer[index]``."""
    builder, lanes = code.builder, vector.type.count
    target = builder.gep(pointer, [index])
    with builder.if_else(builder.icmp_signed(">=", count, INT64_IR(lanes)), likely=True) as (whole, partial):
        with whole:
            emit_store(builder, target, vector)
        with partial:
            emit_store(builder, target, vector, emit_mask(builder, count, lanes))


@primitive(lambda *kinds: Signature(_first_vector(*kinds), kinds, None))
def if_less(code: Emission, left: ir.Value, right: ir.Value, then: ir.Value, otherwise: ir.Value) -> ir.Value:
    """Compute ``then if left < right else otherwise`` in each lane."""
    left, right, then, otherwise = _as_vectors(code, left, right, then, otherwise)
    return code.builder.select(code.builder.fcmp_ordered("<", left, right), then, otherwise)


@primitive(lambda vector, _, __: vector(vector, types.int64, types.float32))
def keep_first(code: Emission, vector: ir.Value, count: ir.Value, fill: ir.Value) -> ir.Value:
    """Keep the first ``count`` lanes of a vector, and set the others to the number ``fill``."""
    builder, lanes = code.builder, vector.type.count
    return builder.select(emit_mask(builder, count, lanes), vector, emit_broadcast(builder, fill, lanes))


@primitive(lambda vector: types.float32(vector))
def sum_lanes(code: Emission, vector: ir.Value) -> ir.Value:
    result = call(code.builder, f"llvm.vector.reduce.fadd.v{vector.type.count}f32", FLOAT_IR, FLOAT_IR(0), vector)
    result.fastmath.add("reassoc")
    return result


@primitive(lambda vector: types.float32(vector))
def max_lanes(code: Emission, vector: ir.Value) -> ir.Value:
    return call(code.builder, f"llvm.vector.reduce.fmax.v{vector.type.count}f32", FLOAT_IR, vector)


@primitive(lambda vector: vector(vector))
def low_bits_as_exponent(code: Emission, vector: ir.Value) -> ir.Value:
    """Shift the bits of each float left by 23, the length of its fraction."""
    builder, integers = code.builder, ir.VectorType(INT32_IR, vector.type.count)
    shifted = builder.shl(builder.bitcast(vector, integers), integers([23] * vector.type.count))
    return builder.bitcast(shifted, vector.type)


@primitive(lambda pointer, _: pointer(pointer, types.int64))
def shifted(code: Emission, pointer: ir.Value, index: ir.Value) -> ir.Value:
    """Return the address of ``pointer[index]``."""
    return code.builder.gep(pointer, [index])


@primitive(lambda pointer, _: types.void(pointer, types.int64))
def prefetch(code: Emission, pointer: ir.Value, index: ir.Value) -> None:
    """Start loading ``pointer[index]`` into the level 2 cache. The address need not be valid."""
    emit_prefetch(code.builder, code.builder.gep(pointer, [index]), cache_level=2)
