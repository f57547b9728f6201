"""The description of one input, and the forms in which callers can describe a model's inputs."""

from __future__ import annotations

import itertools
import logging
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias, TypeGuard, TypeVar

import numpy as np

from mx2onnx.source.model import Source
from mx2onnx.source.options import ElementType, InputShapes, InputTypes, ShapeLike
from symbols.core import limits
from symbols.core.dims import DTYPES, FLOAT32, Dim, DType, Size, Type
from symbols.core.errors import GraphError, listing, require, suggestion

logger = logging.getLogger(__name__)

_T = TypeVar("_T")

Axes: TypeAlias = tuple[int | str, ...]
"""A shape in which a string names a dynamic axis. The empty string is a dynamic axis that has no name yet."""


@dataclass(frozen=True)
class Input:
    name: str
    shape: Axes | None = None
    dtype: DType | None = None
    example: tuple[int, ...] | None = None
    """A shape that the input is known to accept."""
    layout: str | None = None
    """The role of each axis, such as `NCHW`, once it has been inferred."""
    requested_axes: tuple[str, ...] = field(default=(), compare=False)
    """The dynamic axes that the user asked for. Any other may be given a fixed size."""

    @property
    def known_sizes(self) -> tuple[int, ...] | None:
        """The shape in the form of an example, with -1 for each dynamic axis."""
        return None if self.shape is None else tuple(dim if isinstance(dim, int) else -1 for dim in self.shape)

    def at(self, sizes: Mapping[str, int]) -> Input:
        """A copy with some of the named axes fixed to the given sizes."""
        fixed = self.shape and tuple(sizes.get(dim, dim) if isinstance(dim, str) else dim for dim in self.shape)
        return replace(self, shape=fixed)

    def unnamed(self) -> Input:
        return replace(self, shape=self.shape and tuple("" if isinstance(dim, str) else dim for dim in self.shape))

    def type(self, sizes: dict[str, Dim]) -> Type:
        """A new `Type`. `sizes` maps axis names to sizes, and missing names are added to it."""
        if self.shape is None:
            return Type(None, self.dtype)
        dims = [x if isinstance(x, int) else sizes.setdefault(x, Size(x)) if x else Size() for x in self.shape]
        return Type(dims, self.dtype)

    def __str__(self) -> str:
        """The input in the syntax of `--input`."""
        shape = "?" if self.shape is None else ",".join(str(x) or "?" for x in self.shape)
        return f"{self.name}={shape}" + ("" if self.dtype is None or self.dtype == FLOAT32 else f":{self.dtype}")


def describe_inputs(
    source: Source,
    shapes: InputShapes | None = None,
    dtypes: InputTypes | None = None,
    examples: InputShapes | None = None,
) -> list[Input]:
    """The inputs in graph order, as the caller describes them. Each argument is a list in that order, or a dict.

    An input that `shapes` leaves out keeps the shape of its example. If `shapes` is None, its axes may be dynamic.
    """
    named_shapes, named_examples = _shapes_by_name(source, shapes), _shapes_by_name(source, examples)
    if shapes is not None:
        named_shapes = named_examples | {name: shape for name, shape in named_shapes.items() if shape is not None}
    described = named_shapes.keys() | named_examples.keys()
    wanted = described | set(source.data_names)
    names = [name for name in _variable_names(source) if name in wanted]
    named_dtypes = _dtypes_by_name(source, dtypes, names)
    return [make_input(x, named_shapes.get(x), named_dtypes.get(x), named_examples.get(x)) for x in names]


def make_input(name: str, shape: ShapeLike | None, dtype: ElementType | None, example: ShapeLike | None) -> Input:
    """Validate what a caller says about one input."""
    axes, example_sizes = _axes(name, shape), Input(name, _axes(name, example)).known_sizes
    requested = tuple(axis for axis in axes or () if isinstance(axis, str))
    return Input(name, axes, _dtype(name, dtype), example_sizes, requested_axes=requested)


def is_single_shape(shapes: InputShapes | None) -> TypeGuard[ShapeLike]:
    """Old scripts pass the shape of a single input without a list around it."""
    return isinstance(shapes, list | tuple) and any(isinstance(item, int | np.integer) for item in shapes)


def _shapes_by_name(source: Source, shapes: InputShapes | None) -> dict[str, ShapeLike | None]:
    if is_single_shape(shapes):
        return _by_name(source, [shapes], "shapes")
    return {} if shapes is None else _by_name(source, shapes, "shapes")


def _dtypes_by_name(source: Source, dtypes: InputTypes | None, names: Sequence[str]) -> dict[str, ElementType | None]:
    if isinstance(dtypes, str) or not isinstance(dtypes, Sequence | Mapping):
        return dict.fromkeys(names, dtypes)
    if not isinstance(dtypes, Mapping) and len(dtypes) in (1, len(names)):
        return dict(zip(names, itertools.cycle(dtypes)))
    return _by_name(source, dtypes, "element types")


def _axes(name: str, shape: ShapeLike | None) -> Axes | None:
    """Validate a shape. Each `None` or -1 becomes a dynamic axis with a name of its own."""
    if shape is None:
        return None
    try:
        dims = [dim if isinstance(dim, str | None) else operator.index(dim) for dim in shape]
    except TypeError:
        dims = [-2]
    is_valid = len(dims) <= limits.RANK and all(-1 <= dim < 1 << 48 for dim in dims if isinstance(dim, int))
    require(
        is_valid and not isinstance(shape, str),
        f"input {name!r}: {shape!r} is not a shape; write it as (1, 3, 224, 224)",
    )
    return tuple(f"{name}_{axis}" if dim is None or dim in (-1, "") else dim for axis, dim in enumerate(dims))


def _dtype(name: str, given: ElementType | None) -> DType | None:
    try:
        return None if given is None else DTYPES[DTYPES.index(np.dtype(given))]
    except (TypeError, ValueError, SyntaxError):
        raise GraphError(
            f"input {name!r}: {given!r} is not an element type; use one of {', '.join(map(str, DTYPES))}"
        ) from None


def _variable_names(source: Source) -> list[str]:
    names = dict.fromkeys(node.name for node in source.graph.variables)
    return list(dict.fromkeys(name for name in (*source.call_order, *names) if name in names))


def _by_name(source: Source, values: Sequence[_T] | Mapping[str, _T], what: str) -> dict[str, _T]:
    """Match values to variables. A list may or may not cover labels, and the inputs beyond a cut."""
    with_labels = [name for name in _variable_names(source) if name not in source.saved]
    uncut = [name for name in source.uncut_names if name not in source.saved]
    live = [name for name in source.graph.input_names if name not in source.saved]
    data = source.data_names
    if isinstance(values, Mapping):
        if unknown := sorted(values.keys() - set(source.uncut_names)):
            problem = f"the model has no input {unknown[0]!r}{suggestion(unknown[0], with_labels)}"
            raise GraphError(f"{problem}; its inputs are {listing(data)}")
        return dict(values)
    require(isinstance(values, Sequence | np.ndarray), f"the input {what} must be a list or a dict, not {values!r}")
    for names in (source.call_order or live, with_labels, data, uncut):
        if len(names) == len(values):
            return dict(zip(names, values))
    require_weights(source, [])
    names = list(source.call_order or live)
    problem = f"{len(values)} {what} were given for {len(names)} inputs ({listing(names)})"
    require(len(values) > len(names), f"{problem}; give one for each")
    logger.warning("%s; the extra ones are ignored, as in MXNet", problem)
    return dict(zip(names, values))


def with_examples_from(given: Sequence[Input], interface: Sequence[Input]) -> list[Input]:
    """The inputs of a converted model, with the shapes that the user gave as the sizes at which to verify it."""
    examples = {spec.name: spec.example or spec.known_sizes for spec in given}
    return [replace(spec, example=examples.get(spec.name)) for spec in interface]


def require_weights(source: Source, inputs: Sequence[Input]) -> None:
    """Raise an error for weights that have no saved value, unless the caller has made them `inputs`."""
    names = {spec.name for spec in inputs}
    missing = [name for name in source.missing_weights if name not in names]
    if not missing:
        return
    holder = source.files["params"].name if "params" in source.files else "params"
    if "params" not in source.files and not source.saved:
        problem = f"no weights were found for {listing(missing)}; give their .params file with --params"
    elif source.saved and source.saved.keys().isdisjoint(_variable_names(source)):
        problem = (
            f"the graph and {holder} belong to different models, or the weights were saved by Gluon's "
            f"save_parameters: the graph needs {listing(missing)}, but the file has {listing(list(source.saved))}; "
            "use --params to give the weights that were exported with this graph"
        )
    elif unused := sorted(source.saved.keys() - {*source.uncut_names, *_variable_names(source)}):
        problem = (
            f"{holder} has no weight {listing(missing)}{suggestion(missing[0], unused)}, and the graph does not use "
            f"its arrays {listing(unused)}; if those are the same weights, rename them and save the file again "
            "(with symbols.nd.load and symbols.nd.save), or else give the right file with --params"
        )
    else:
        problem = (
            f"{holder} has no weight {listing(missing)}; give the right file with --params, "
            f"or make it an input with --input {missing[0]}=SHAPE"
        )
    raise GraphError(problem)
