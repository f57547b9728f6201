"""Helpers for extending numba with operations that are written directly in LLVM IR."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.extending import intrinsic
from numba.core.typing import Context, Signature
from numba.types import Type

FLOAT_IR, INT32_IR, INT64_IR = ir.FloatType(), ir.IntType(32), ir.IntType(64)


class Emission(NamedTuple):
    """What numba provides for emitting the code of one call."""

    context: BaseContext
    builder: ir.IRBuilder
    signature: Signature


def primitive(
    signature_for: Callable[..., Signature],
) -> Callable[[Callable[..., ir.Value | None]], Callable[..., Any]]:
    """Turn ``emit(code, *arguments)``, which writes LLVM IR, into a function that kernels can call.

    ``signature_for`` maps the numba types of the arguments to the signature of the call.
    """

    def define(emit: Callable[..., ir.Value | None]) -> Callable[..., Any]:
        def resolve(typing_context: Context, *argument_types: Type) -> tuple[Signature, Callable[..., ir.Value | None]]:
            return (
                signature_for(*argument_types),
                lambda context, builder, signature, values: emit(Emission(context, builder, signature), *values),
            )

        vars(resolve)["__signature__"] = inspect.signature(emit)  # numba reads the names of the arguments from it
        resolve.__name__ = emit.__name__
        return intrinsic(prefer_literal=True)(resolve)

    return define


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call of one of LLVM's built-in functions."""
    function_type = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


def emit_broadcast(builder: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    """Repeat a number in every lane of a vector."""
    single = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, INT32_IR(0))
    return builder.shuffle_vector(single, single, ir.VectorType(INT32_IR, lanes)(None))


def emit_mask(builder: ir.IRBuilder, count: ir.Value, lanes: int) -> ir.Value:
    """Make a vector of booleans in which the first ``count`` are true."""
    numbers = ir.VectorType(INT32_IR, lanes)(list(range(lanes)))
    return builder.icmp_signed("<", numbers, emit_broadcast(builder, builder.trunc(count, INT32_IR), lanes))


def emit_load(builder: ir.IRBuilder, pointer: ir.Value, lanes: int) -> ir.Value:
    return builder.load(builder.bitcast(pointer, ir.VectorType(FLOAT_IR, lanes).as_pointer()), align=4)


def emit_store(builder: ir.IRBuilder, pointer: ir.Value, vector: ir.Value, mask: ir.Value | None = None) -> None:
    """Store a vector, or the lanes that ``mask`` selects. A masked store is slow on everything but AVX-512."""
    pointer = builder.bitcast(pointer, vector.type.as_pointer())
    if mask is None:
        builder.store(vector, pointer, align=4)
    else:
        call(
            builder, f"llvm.masked.store.v{vector.type.count}f32.p0", ir.VoidType(), vector, pointer, INT32_IR(4), mask
        )


def emit_prefetch(builder: ir.IRBuilder, pointer: ir.Value, cache_level: int) -> None:
    """Start loading a cache line into level 1 or 2 of the cache. The address need not be valid."""
    read, locality, data = INT32_IR(0), INT32_IR(4 - cache_level), INT32_IR(1)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, read, locality, data)
