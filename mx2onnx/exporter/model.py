"""The options that select a model and describe its inputs. `export`, `verify` and `inspect` all start here."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeVar

from mx2onnx.exporter.inputs.spec import Input, describe_inputs
from mx2onnx.exporter.loading import open_source
from mx2onnx.exporter.loading.request import ONLY_INPUT, Request
from mx2onnx.exporter.source import Source
from symbols.core.errors import GraphError, listing

_T = TypeVar("_T")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Request):
    """A model to load, and the changes to make to its graph."""


def open_model(options: ModelOptions) -> AbstractContextManager[Source]:
    """Load the model. Its files stay readable until the context ends."""
    return open_source(options)


def given_inputs(source: Source, options: ModelOptions) -> list[Input]:
    """The model's inputs, with the shapes and types that the user gave and nothing inferred."""
    shapes = _name_only_input(source, options.shapes) if isinstance(options.shapes, Mapping) else options.shapes
    dtypes = _name_only_input(source, options.dtypes) if isinstance(options.dtypes, Mapping) else options.dtypes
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
