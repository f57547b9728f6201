"""An operator as a Python function, with MXNet's calling conventions."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from symbols.core import attrs
from symbols.core.errors import require
from symbols.core.registry import Operator
from symbols.dsl.annotations import as_stored

if TYPE_CHECKING:
    from symbols.dsl.tensor import Tensor

_CONVOLUTION_HINTS = {"no_bias": ["workspace"], "layout": ["cudnn_tune", "cudnn_off"]}
# Hints to MXNet's back ends are ignored, but hold their places in its signatures: each before the attribute named.
_HINTS_BEFORE = {
    "Convolution": _CONVOLUTION_HINTS,
    "Deconvolution": _CONVOLUTION_HINTS,
    "Pooling": {"pooling_convention": ["cudnn_off"]},
    "_contrib_DeformableConvolution": {"no_bias": ["workspace"]},
    "_contrib_ModulatedDeformableConvolution": {"no_bias": ["workspace"]},
    "_contrib_arange_like": {"axis": ["ctx"]},
}


@dataclass
class Call:
    """One use of an operator's function, with the arguments sorted out."""

    declared: type[Operator]
    function_name: str
    named: dict[str, Any]
    """The inputs that have a name."""
    listed: list[Any]
    """All the inputs of a variadic operator."""
    attrs: dict[str, str]
    name: str | None
    out: Any

    def inputs(self, op: Operator, absent: Callable[[str], Any]) -> list[Any]:
        """The inputs that `op` takes, in order. `absent` stands in for each that was not given."""
        wanted = op.input_names()
        if op.is_variadic():
            return self.listed + [absent(name) for name in wanted[len(self.listed) :]]
        for name in self.named:
            require(name in wanted, f"with these attributes it takes ({', '.join(wanted)}), and no input {name!r}")
        return [self.named[name] if name in self.named else absent(name) for name in wanted]


def _operator_function(kind: type[Tensor], declared: type[Operator], function_name: str) -> Callable[..., Any]:
    """The function that applies an operator to arrays or to symbols, whichever `kind` is."""

    def function(*args: Any, name: str | None = None, attr: Any = None, out: Any = None, **kwargs: Any) -> Any:
        named, listed, values = _sort_arguments(kind, declared, function_name, args, kwargs)
        texts = as_stored(attr or {}) | _attribute_texts(declared, values)
        return kind._apply(Call(declared, function_name, named, listed, texts, name, out))

    function.__name__ = function.__qualname__ = function_name
    function.__module__ = kind._functions.__name__
    function.__doc__ = _documentation(declared)
    vars(function)["__signature__"] = _signature(declared)
    return function


operator_function: Callable[..., Callable[..., Any]] = functools.cache(_operator_function)


def _input_names(declared: type[Operator]) -> list[str]:
    return [*declared.parameters(), *["label"] * declared.has_label]


def _attribute_names(declared: type[Operator]) -> list[str]:
    """In the order in which they are given by position. An operator with no input takes a device before its type."""
    hints = _HINTS_BEFORE.get(declared.name, {}) if declared.parameters() else {"dtype": ["ctx"]}
    return [each for name in declared.fields() for each in (*hints.get(name, ()), name)]


def _sort_arguments(
    kind: type[Tensor], declared: type[Operator], function_name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[dict[str, Any], list[Any], dict[str, Any]]:
    """Split arguments into named inputs, listed inputs and attributes."""
    inputs = [] if declared.is_variadic() else _input_names(declared)
    listed = list(args) if declared.is_variadic() else []
    if not declared.is_variadic():
        # Attributes start at the first argument that is no tensor, so an optional input needs no `None` in its place.
        given = itertools.takewhile(lambda x: x is None or isinstance(x, kind | np.ndarray), args)
        names = [*inputs[: max(len(list(given)), 1)], *_attribute_names(declared)]
        if len(args) > len(names):
            raise TypeError(f"{function_name} takes at most {len(names)} arguments by position")
        for name in kwargs.keys() & names[: len(args)]:
            raise TypeError(f"{function_name} was given {name!r} twice")
        kwargs = dict(zip(names, args)) | kwargs
    named = {key: x for key, x in kwargs.items() if x is not None and (key in inputs or isinstance(x, kind))}
    if declared.is_variadic():
        # The shorter name first puts `data` before `weight`, and `arg9` before `arg10`.
        listed += [named[key] for key in sorted(named, key=lambda key: (len(key), key))]
    for tensor in (*named.values(), *listed):
        if not isinstance(tensor, kind):
            raise TypeError(f"an input of {function_name} is of type {type(tensor).__name__}, not {kind.__name__}")
    values = {key: value for key, value in kwargs.items() if key not in named}
    if listed and declared.name != "amp_multicast" and not declared.name.startswith("Custom:"):
        values.setdefault("num_args", len(listed))
    return named, listed, values


def _attribute_texts(declared: type[Operator], values: Mapping[str, Any]) -> dict[str, str]:
    """`None` leaves an attribute at its default, unless it is one of the values that the attribute can have."""
    fields = declared.fields()
    kept = {key: x for key, x in values.items() if x is not None or type(None) in get_args(fields.get(key))}
    kept.pop("ctx", None)
    if (dtype := kept.pop("dtype", None)) is not None:
        kept["dtype"] = dtype if dtype == "bfloat16" else np.dtype(dtype)
    return as_stored(kept)


class _Required:
    def __repr__(self) -> str:
        return "<required>"


def _signature(declared: type[Operator]) -> inspect.Signature:
    Parameter = inspect.Parameter
    if declared.is_variadic():
        inputs = [Parameter(_input_names(declared)[0], Parameter.VAR_POSITIONAL)]
    else:
        inputs = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None) for name in _input_names(declared)]
    passed = Parameter.KEYWORD_ONLY if declared.is_variadic() else Parameter.POSITIONAL_OR_KEYWORD
    defaults = {name: getattr(declared, name, _Required()) for name in declared.fields()}
    fields = [Parameter(name, passed, default=defaults.get(name)) for name in _attribute_names(declared)]
    common = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in ("name", "attr", "out")]
    return inspect.Signature([*inputs, *fields, *common, Parameter("kwargs", Parameter.VAR_KEYWORD)])


def _documentation(declared: type[Operator]) -> str:
    inputs = ", ".join(_input_names(declared)) + ", ..." * declared.is_variadic()
    fields = [f"    {name}: {attrs.describe(annotation)}" for name, annotation in declared.fields().items()]
    summary = inspect.getdoc(declared) or ""
    return "\n".join([summary, "", f"Inputs: {inputs or 'none'}", *["Attributes:"] * bool(fields), *fields])
