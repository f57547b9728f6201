"""One input, and the forms in which callers describe them."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from mx2onnx.exporter.source import Source
from symbols.core import limits
from symbols.core.dims import DTYPES, FLOAT32, Dim, DType, Size, Type
from symbols.core.errors import GraphError, listing, require, suggestion

Axes: TypeAlias = tuple[int | str, ...]
"""A shape in which a name stands for an axis that varies. The empty one is for an axis that is yet to be named."""


@dataclass(frozen=True)
class Input:
    name: str
    shape: Axes | None = None
    dtype: DType | None = None
    example: tuple[int, ...] | None = None
    """A shape that it is known to take."""

    @property
    def known_sizes(self) -> tuple[int, ...] | None:
        """Its shape as an example, with -1 for each size that varies."""
        return None if self.shape is None else tuple(dim if isinstance(dim, int) else -1 for dim in self.shape)

    def at(self, sizes: Mapping[str, int]) -> Input:
        """With some of its named axes fixed."""
        fixed = self.shape and tuple(sizes.get(dim, dim) if isinstance(dim, str) else dim for dim in self.shape)
        return replace(self, shape=fixed)

    def unnamed(self) -> Input:
        return replace(self, shape=self.shape and tuple("" if isinstance(dim, str) else dim for dim in self.shape))

    def type(self, sizes: dict[str, Dim]) -> Type:
        """A fresh type. `sizes` has the size of each named axis, and gains those that it lacks."""
        if self.shape is None:
            return Type(None, self.dtype)
        dims = [x if isinstance(x, int) else sizes.setdefault(x, Size(x)) if x else Size() for x in self.shape]
        return Type(dims, self.dtype)

    def __str__(self) -> str:
        """As `--input` takes it."""
        shape = "?" if self.shape is None else ",".join(str(x) or "?" for x in self.shape)
        return f"{self.name}={shape}" + ("" if self.dtype is None or self.dtype == FLOAT32 else f":{self.dtype}")


def describe_inputs(source: Source, shapes: Any = None, dtypes: Any = None, examples: Any = None) -> list[Input]:
    """The inputs, in graph order, with what the caller says of them: each a list in that order, or a dict by name.

    An input that `shapes` leaves out keeps the shape of its example. With no `shapes` at all, its axes may vary.
    """
    named_shapes, named_examples = _by_name(source, shapes, "shapes"), _by_name(source, examples, "shapes")
    if shapes is not None:
        named_shapes = named_examples | {name: shape for name, shape in named_shapes.items() if shape is not None}
    described = named_shapes.keys() | named_examples.keys()
    wanted = described | set(source.data_names)
    names = [name for name in _variable_names(source) if name in wanted]
    if not isinstance(dtypes, list | tuple | Mapping):
        dtypes = dict.fromkeys(names, dtypes)
    elif not isinstance(dtypes, Mapping) and len(dtypes) in (1, len(names)):
        dtypes = dict(zip(names, list(dtypes) * len(names)))
    named_dtypes = _by_name(source, dtypes, "element types")
    known = {name: Input(name, _axes(name, shape)).known_sizes for name, shape in named_examples.items()}
    return [Input(x, _axes(x, named_shapes.get(x)), _dtype(x, named_dtypes.get(x)), known.get(x)) for x in names]


def _axes(name: str, shape: Any) -> Axes | None:
    """`None` and -1 are axes that vary, each by itself."""
    if shape is None:
        return None
    try:
        dims = [dim if isinstance(dim, str | None) else operator.index(dim) for dim in shape]
    except TypeError:
        dims = [-2]
    is_valid = len(dims) <= limits.RANK and all(-1 <= dim < 1 << 48 for dim in dims if isinstance(dim, int))
    require(is_valid and not isinstance(shape, str), f"input {name!r}: {shape!r} is not a shape")
    return tuple(f"{name}_{axis}" if dim is None or dim in (-1, "") else dim for axis, dim in enumerate(dims))


def _dtype(name: str, given: Any) -> DType | None:
    try:
        return None if given is None else DTYPES[DTYPES.index(np.dtype(given))]
    except (TypeError, ValueError, SyntaxError):
        raise GraphError(f"input {name!r}: {given!r} is not one of {', '.join(map(str, DTYPES))}") from None


def _variable_names(source: Source) -> list[str]:
    names = dict.fromkeys(node.name for node in source.graph.variables)
    return list(dict.fromkeys(name for name in (*source.call_order, *names) if name in names))


def _by_name(source: Source, values: Any, what: str) -> dict[str, Any]:
    if values is None:
        return {}
    with_labels = [name for name in _variable_names(source) if name not in source.saved]
    uncut = [name for name in source.uncut_names if name not in source.saved]
    live = [name for name in source.graph.input_names if name not in source.saved]
    data = source.data_names
    if isinstance(values, Mapping):
        for name in sorted(values.keys() - set(source.uncut_names)):
            raise GraphError(f"there is no input {name!r}{suggestion(name, with_labels)}; there are: {listing(data)}")
        return dict(values)
    require(isinstance(values, Sequence | np.ndarray), f"the inputs' {what} are a list or a dict, not {values!r}")
    for names in (source.call_order or live, with_labels, data, uncut):
        if len(names) == len(values):
            return dict(zip(names, values))
    require_weights(source, [])
    raise GraphError(f"{len(values)} {what} were given for {len(live)} inputs: {listing(live)}")


def require_weights(source: Source, inputs: Sequence[Input]) -> None:
    """A weight with no saved value is an error, unless the caller has made it one of the `inputs`."""
    names = {each.name for each in inputs}
    missing = [name for name in source.missing_weights if name not in names]
    if not missing:
        return
    holder = source.files["params"].name if "params" in source.files else "params"
    if "params" not in source.files and not source.saved:
        problem = f"no weights were found for {listing(missing)}; give their .params file with --params"
    elif source.saved and source.saved.keys().isdisjoint(_variable_names(source)):
        problem = (
            f"the graph and {holder} are of different models, or the weights are named as Gluon's save_parameters "
            f"names them: the graph needs {listing(missing)}, and there are {listing(list(source.saved))}; "
            "give the weights that were exported with this graph with --params"
        )
    else:
        problem = (
            f"{holder} has no weight {listing(missing)}{suggestion(missing[0], source.saved.keys() - source.weights)}"
            f"; give the right file with --params or, if it is meant as an input, its shape: --input {missing[0]}=SHAPE"
        )
    raise GraphError(problem)
