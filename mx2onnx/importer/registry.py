"""The table of ONNX operators. Each is a function whose signature is the operator's schema.

After the context come the inputs, by position and `None` where left out, and the attributes, by name and with the
defaults of the model's opset. The annotation of a parameter decides what it is given, so it does not matter that an
attribute became an input:

- `Tensor` makes a constant of a number or a list;
- `Ints`, `int`, `float` and `bool` take the content of an input, which must be a constant;
- `DType` reads one of ONNX's element types, and a `Literal` rejects any other choice.

A parameter named `outputs` is given their number. The function returns a tensor, or a list that may be longer than
needed. Its results are cast to the element types that ONNX infers.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import UnionType
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
import onnx

from mx2onnx.importer.tensor import Tensor
from mx2onnx.ir.opsets import element_type
from symbols.core.dims import DTYPES, DType
from symbols.core.errors import UnsupportedError, require

if TYPE_CHECKING:
    from mx2onnx.importer.context import Content, Context

Function = Callable[..., Tensor | Sequence[Tensor]]
F = TypeVar("F", bound=Function)

OPSETS = range(7, onnx.defs.onnx_opset_version() + 1)
TABLE: dict[str, dict[int, Function]] = {}
"""For each operator, its functions by the first opset that they apply to."""

_DTYPES = {element_type(dtype): dtype for dtype in DTYPES}


def imports(*op_types: str, since: int = 1) -> Callable[[F], F]:
    """Register a function for ONNX operators. It applies from opset `since` until the next registered version."""

    def register(function: F) -> F:
        for op_type in op_types:
            TABLE.setdefault(op_type, {})[since] = function
        return function

    return register


def function_for(op_type: str, opset: int) -> Function | None:
    versions = TABLE.get(op_type, {})
    return versions.get(max((since for since in versions if since <= opset), default=0))


def dtype_of(code: int) -> DType:
    if code not in _DTYPES:
        known = code in onnx.TensorProto.DataType.values()
        raise UnsupportedError(f"element type {onnx.TensorProto.DataType.Name(code).lower() if known else code}")
    return _DTYPES[code]


def bind(
    g: Context, function: Function, inputs: Sequence[Content | None], attributes: Mapping[str, object], outputs: int
) -> inspect.BoundArguments:
    """A node's inputs and attributes as the function's arguments, after the context."""
    signature, hints = _signature(function)
    kinds = {name: each.kind for name, each in signature.parameters.items()}
    if inspect.Parameter.VAR_KEYWORD not in kinds.values() and (unknown := attributes.keys() - kinds.keys()):
        raise UnsupportedError(f"attribute {min(unknown)!r}")
    given = max((at + 1 for at, x in enumerate(inputs) if x is not None), default=0)
    bound = signature.bind(*inputs[:given], **attributes, **({"outputs": outputs} if "outputs" in hints else {}))
    for name, value in bound.arguments.items():
        if kinds[name] is inspect.Parameter.VAR_POSITIONAL:
            bound.arguments[name] = tuple(_argument(g, name, each, hints[name]) for each in value)
        elif kinds[name] is not inspect.Parameter.VAR_KEYWORD:
            bound.arguments[name] = _argument(g, name, value, hints[name])
    return bound


@functools.cache
def _signature(function: Function) -> tuple[inspect.Signature, dict[str, Any]]:
    """The parameters after the context, and their annotations without the `| None`."""
    hints = get_type_hints(function)
    for name, hint in hints.items():
        if get_origin(hint) in (Union, UnionType):
            hints[name] = get_args(hint)[0]
    return inspect.Signature(list(inspect.signature(function).parameters.values())[1:]), hints


def _argument(g: Context, name: str, value: Any, hint: Any) -> object:
    """Convert an input or attribute to the type that the function's annotation asks for."""
    kind = get_origin(hint) or hint
    if value is None:
        return None
    if kind is Tensor:
        return g.tensor(value)
    if kind is np.dtype and not isinstance(value, np.dtype):
        return dtype_of(value) if value else None
    if kind is Literal and value not in get_args(hint):
        raise UnsupportedError(f"{name}={value!r}")
    if kind not in (tuple, int, float, bool):
        return value
    if isinstance(value, Tensor) and value.const is None and 0 not in value.shape:
        raise UnsupportedError(f"input {name!r} is not a constant")
    items = np.ravel(value.entries() if isinstance(value, Tensor) else value).tolist()
    require(kind is tuple or len(items) == 1, f"{name!r} must be a single number")
    return tuple(items) if kind is tuple else kind(items[0])
