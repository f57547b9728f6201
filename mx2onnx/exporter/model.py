"""The options that select a model and describe its inputs. `export`, `verify` and `inspect` all start here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from numpy.typing import ArrayLike, DTypeLike

from mx2onnx.exporter.inputs.spec import Input, describe_inputs
from mx2onnx.exporter.source import Source, open_source
from symbols.core.errors import GraphError, listing
from symbols.formats.atomic import PathLike

if TYPE_CHECKING:
    from symbols.gluon.base import Block
    from symbols.symbol.symbol import Symbol

_T = TypeVar("_T")

Model: TypeAlias = "PathLike | Symbol | Block"
Params: TypeAlias = PathLike | Mapping[str, ArrayLike] | Sequence[Mapping[str, ArrayLike]]
ShapeLike: TypeAlias = Sequence[int | str | None]
"""A name, `None` or -1 marks a dynamic axis."""
InputShapes: TypeAlias = Sequence[ShapeLike | None] | Mapping[str, ShapeLike | None]
InputTypes: TypeAlias = DTypeLike | Sequence[DTypeLike | None] | Mapping[str, DTypeLike | None]

ONLY_INPUT = ""
"""In a dict of shapes or types, this key stands for the input of a model that has just one."""


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Where a model comes from, which part of it is wanted, and what the user says about its inputs."""

    model: Model
    params: Params | None = None
    """By default, the weights that were saved with the graph."""
    epoch: int | None = None
    outputs: Sequence[str] | None = None
    """Tensors to use in place of the graph's own outputs."""
    shapes: InputShapes | None = None
    dtypes: InputTypes | None = None
    examples: InputShapes | None = None
    """Fixed shapes that the inputs are known to accept."""


def open_model(options: ModelOptions) -> AbstractContextManager[Source]:
    """Load the model. Its files stay readable until the context ends."""
    shapes = options.shapes if options.examples is None else options.examples
    return open_source(
        options.model, options.params, options.outputs, options.epoch, block_inputs=(shapes, options.dtypes)
    )


def given_inputs(source: Source, options: ModelOptions) -> list[Input]:
    """The model's inputs, with the shapes and types that the user gave and nothing inferred."""
    shapes, dtypes = (
        _name_only_input(source, values) if isinstance(values, Mapping) else values
        for values in (options.shapes, options.dtypes)
    )
    return describe_inputs(source, shapes, dtypes, options.examples)


def _name_only_input(source: Source, values: Mapping[str, _T]) -> Mapping[str, _T]:
    if ONLY_INPUT not in values:
        return values
    names = source.data_names
    if len(names) != 1:
        raise GraphError(f"the model has {len(names)} inputs ({listing(names)}); name each: --input NAME=SHAPE")
    if names[0] in values:
        raise GraphError(f"input {names[0]!r} is given twice with --input; remove one")
    return {names[0] if name == ONLY_INPUT else name: value for name, value in values.items()}
