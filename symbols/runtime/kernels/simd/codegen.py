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

    def call(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        """Call one of LLVM's built-in functions."""
        function_type = ir.FunctionType(result, [each.type for each in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, function_type, name), arguments)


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
