"""A numba type for floats that sit in vector registers. numba's own vectoriser cannot keep a tile there.

Vectors take `+`, `-`, `*` and `/`, with one another and with numbers. One may span several registers: LLVM splits it.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# numba files its cache under this same description of the target, so code for one width is never loaded for another.
_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
_ENABLED = set(_FEATURES.split(","))

LANES = 16 if "+avx512f" in _ENABLED else 8 if "+avx" in _ENABLED else 4
"""The floats in one register."""
IS_X86 = _TRIPLE.startswith("x86")
REGISTERS = 32 if "+avx512f" in _ENABLED or not IS_X86 else 16

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT, lanes)(None))


def _vectors(context: Any, builder: Any, values: Sequence[Any], kinds: Sequence[Any], lanes: int) -> list[Any]:
    """The values, with each number among them repeated in all lanes."""
    return [
        value if isinstance(kind, Vector) else _repeat(builder, context.cast(builder, value, kind, types.f4), lanes)
        for value, kind in zip(values, kinds)
    ]


def _first_vector(*kinds: Any) -> Vector | None:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _lanes_below(builder: Any, count: Any, lanes: int) -> Any:
    numbers = ir.VectorType(_INT, lanes)(list(range(lanes)))
    return builder.icmp_signed("<", numbers, _repeat(builder, builder.trunc(count, _INT), lanes))


def _define_arithmetic(function: Callable[..., Any], instruction: str) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _vectors(context, builder, values, signature.args, signature.return_type.lanes)
        # A product and a sum may fuse. Nothing may be reordered: `curves` relies on the rounding of its sums.
        return getattr(builder, instruction)(*operands, flags=["contract"])

    type_callable(function)(lambda context: lambda left, right: _first_vector(left, right))
    for pair in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *pair)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, f"i{_name}"), _instruction)


@intrinsic(prefer_literal=True)
def zeros(typing: Any, registers: Any) -> Any:
    """A vector, to tell `load` how much to read. It spans 1, 2 or 4 registers: LLVM is very slow with 3."""
    lanes = registers.literal_value * LANES
    return Vector(lanes)(registers), lambda *_: ir.VectorType(_FLOAT, lanes)(None)


@intrinsic
def width(typing: Any, vector: Any) -> Any:
    return types.int64(vector), lambda *_: ir.IntType(64)(vector.lanes)


@intrinsic
def load(typing: Any, pointer: Any, index: Any, like: Any) -> Any:
    """The floats from `pointer[index]` on, as many as `like` has."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = builder.bitcast(builder.gep(values[0], [values[1]]), values[2].type.as_pointer())
        return builder.load(place, align=4)

    return like(pointer, types.int64, like), lower


@intrinsic
def store(typing: Any, pointer: Any, index: Any, vector: Any, count: Any) -> Any:
    """Write from `pointer[index]` on, but no more than `count` floats."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        base, offset, floats, limit = values
        place = builder.bitcast(builder.gep(base, [offset]), floats.type.as_pointer())
        # Only AVX-512 masks a store for free.
        with builder.if_else(builder.icmp_signed(">=", limit, limit.type(vector.lanes)), likely=True) as (whole, part):
            with whole:
                builder.store(floats, place, align=4)
            with part:
                mask = _lanes_below(builder, limit, vector.lanes)
                _call(builder, f"llvm.masked.store.v{vector.lanes}f32.p0", ir.VoidType(), floats, place, _INT(4), mask)

    return types.void(pointer, types.int64, vector, types.int64), lower


@intrinsic
def prefetch(typing: Any, pointer: Any, index: Any) -> Any:
    """Ask for `pointer[index]` in the second-level cache. Any address is allowed."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        read, second_level, data = _INT(0), _INT(2), _INT(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.gep(values[0], [values[1]]), read, second_level, data)

    return types.void(pointer, types.int64), lower


@intrinsic
def if_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if left < right else otherwise`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b, *choices = _vectors(context, builder, values, signature.args, signature.return_type.lanes)
        return builder.select(builder.fcmp_ordered("<", a, b), *choices)

    vector = _first_vector(left, right)
    return vector and (vector(left, right, then, otherwise), lower)


@intrinsic
def first(typing: Any, vector: Any, count: Any, rest: Any) -> Any:
    """The first `count` lanes of a vector, and the number `rest` in the others."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = _vectors(context, builder, values[::2], signature.args[::2], vector.lanes)
        return builder.select(_lanes_below(builder, values[1], vector.lanes), *choices)

    return vector(vector, types.int64, rest), lower


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = _call(builder, f"llvm.vector.reduce.fadd.v{vector.lanes}f32", _FLOAT, _FLOAT(0), values[0])
        result.fastmath.add("reassoc")
        return result

    return types.float32(vector), lower


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.vector.reduce.fmax.v{vector.lanes}f32", _FLOAT, values[0])

    return types.float32(vector), lower


@intrinsic
def low_bits_as_exponent(typing: Any, vector: Any) -> Any:
    """Shift the bits of each float up by the length of its fraction."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = ir.VectorType(_INT, vector.lanes)
        shifted = builder.shl(builder.bitcast(values[0], integers), integers([23] * vector.lanes))
        return builder.bitcast(shifted, values[0].type)

    return vector(vector), lower
