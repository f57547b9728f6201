"""Turns an operator into a Python function that follows MXNet's calling conventions."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_args

import numpy as np

from symbols.core import attrs
from symbols.core.errors import GraphError
from symbols.core.registry import Operator
from symbols.dsl.annotations import as_stored

if TYPE_CHECKING:
    from symbols.dsl.tensor import Tensor

T = TypeVar("T", bound="Tensor")
Default = TypeVar("Default")

_CONVOLUTION_HINTS = {"no_bias": ["workspace"], "layout": ["cudnn_tune", "cudnn_off"]}
# Hints to MXNet's back ends are ignored, but they take up positions in its signatures.
# For each operator, this maps an attribute to the hints that come just before it.
_HINTS_BEFORE = {
    "Convolution": _CONVOLUTION_HINTS,
    "Deconvolution": _CONVOLUTION_HINTS,
    "Pooling": {"pooling_convention": ["cudnn_off"]},
    "_contrib_DeformableConvolution": {"no_bias": ["workspace"]},
    "_contrib_ModulatedDeformableConvolution": {"no_bias": ["workspace"]},
    "_contrib_arange_like": {"axis": ["ctx"]},
}


@dataclass
class Call(Generic[T]):
    """One call of an operator's function, with the arguments sorted into inputs and attributes."""

    kind: type[T]
    """The class of the results."""
    declared: type[Operator]
    function_name: str
    named: dict[str, T]
    """The inputs that have a name."""
    listed: list[T]
    """All the inputs of a variadic operator."""
    values: dict[str, Any]
    """The attributes, as the caller gave them."""
    name: str | None
    out: T | list[T] | None

    @property
    def attrs(self) -> dict[str, str]:
        """The attributes as text. `None` selects the default, unless it is a valid value of the attribute."""
        fields = self.declared.fields()
        kept = {key: x for key, x in self.values.items() if x is not None or type(None) in get_args(fields.get(key))}
        kept.pop("ctx", None)
        if (dtype := kept.pop("dtype", None)) is not None:
            kept["dtype"] = dtype if dtype == "bfloat16" else np.dtype(dtype)
        return as_stored(kept)

    def operator(self) -> Operator:
        return self.declared.parse(self.attrs, numpy_shapes=self.kind._is_numpy)

    def inputs(self, op: Operator, default: Callable[[str], Default]) -> list[T | Default]:
        """Return the inputs that `op` takes, in order, with `default(name)` for each one that was not given."""
        wanted = op.input_names()
        if op.is_variadic():
            by_position = self.listed[: len(self.listed) - len(self.named)]
            if self.named and self.named.keys() <= set(wanted):
                given = dict(zip(wanted, by_position)) | self.named
                return [given[name] if name in given else default(name) for name in wanted]
            return [*self.listed, *map(default, wanted[len(self.listed) :])]
        for name in self.named:
            if name not in wanted:
                raise GraphError(f"there is no input {name!r} with these attributes; pass only ({', '.join(wanted)})")
        return [self.named[name] if name in self.named else default(name) for name in wanted]

    def operands(self, op: Operator) -> list[T]:
        """Return the inputs that `op` computes on. All must be given, except the label of a loss."""

        def missing(name: str) -> None:
            if name != "label" or not op.has_label:
                raise GraphError(f"input {name!r} is missing; pass ({', '.join(op.input_names())})")

        inputs = self.inputs(op, missing)
        return [each for each in (inputs[:-1] if op.has_label else inputs) if each is not None]


def _operator_function(kind: type[T], declared: type[Operator], function_name: str) -> Callable[..., Any]:
    """Make the function that applies an operator to tensors of one kind, such as arrays or symbols."""

    def function(
        *args: object,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: T | list[T] | None = None,
        **kwargs: object,
    ) -> T | list[T]:
        named, listed, values = _sort_arguments(kind, declared, function_name, args, kwargs)
        # Operators of `mx.nd` also accept the arrays of `mx.np`, and then return such arrays.
        result_kind = next((type(x) for x in (*named.values(), *listed) if x._is_numpy), kind)
        values = {**(attr or {}), **values}
        return kind._apply(Call(result_kind, declared, function_name, named, listed, values, name, out))

    function.__name__ = function.__qualname__ = function_name
    function.__module__ = kind.__module__.rpartition(".")[0]
    function.__doc__ = _documentation(declared)
    vars(function)["__signature__"] = _signature(declared)
    return function


operator_function: Callable[..., Callable[..., Any]] = functools.cache(_operator_function)


def _input_names(declared: type[Operator]) -> list[str]:
    return [*declared.parameters(), "label"] if declared.has_label else list(declared.parameters())


def _attribute_names(declared: type[Operator]) -> list[str]:
    """The attributes in positional order. An operator without inputs takes `ctx` just before `dtype`."""
    hints = _HINTS_BEFORE.get(declared.name, {}) if declared.parameters() else {"dtype": ["ctx"]}
    return [each for name in declared.fields() for each in (*hints.get(name, ()), name)]


def _sort_arguments(
    kind: type[T], declared: type[Operator], function_name: str, args: tuple[object, ...], kwargs: dict[str, object]
) -> tuple[dict[str, T], list[T], dict[str, object]]:
    """Split arguments into named inputs, listed inputs and attributes."""
    family = kind._family

    def checked(value: object) -> T:
        if not isinstance(value, family):
            raise TypeError(f"an input of {function_name} is of type {type(value).__name__}, not {family.__name__}")
        return value

    inputs, listed = ([], list(map(checked, args))) if declared.is_variadic() else (_input_names(declared), [])
    if not declared.is_variadic():
        # Attributes start at the first argument that is not a tensor, so optional inputs can simply be left out.
        given = itertools.takewhile(lambda x: x is None or isinstance(x, family | np.ndarray), args)
        names = [*inputs[: max(len(list(given)), 1)], *_attribute_names(declared)]
        if len(args) > len(names):
            raise TypeError(f"{function_name} takes at most {len(names)} positional arguments")
        if repeated := kwargs.keys() & names[: len(args)]:
            raise TypeError(f"{function_name} was given {min(repeated)!r} twice, by position and by keyword")
        kwargs = dict(zip(names, args)) | kwargs
    named = {key: checked(x) for key, x in kwargs.items() if x is not None and (key in inputs or isinstance(x, family))}
    if declared.is_variadic():
        # Sorting by length first puts `data` before `weight`, and `arg9` before `arg10`.
        listed += [named[key] for key in sorted(named, key=lambda key: (len(key), key))]
    values = {key: value for key, value in kwargs.items() if key not in named}
    if listed and declared.name != "amp_multicast" and not declared.name.startswith("Custom:"):
        values.setdefault("num_args", len(listed))
    return named, listed, values


class _Required:
    """Shown by `help` as the default of an attribute that has none."""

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
    inputs = [*_input_names(declared), "..."] if declared.is_variadic() else _input_names(declared)
    lines = [inspect.getdoc(declared) or "", "", f"Inputs: {', '.join(inputs) or 'none'}"]
    if fields := declared.fields():
        lines += ["Attributes:", *(f"    {name}: {attrs.describe(annotation)}" for name, annotation in fields.items())]
    return "\n".join(lines)
