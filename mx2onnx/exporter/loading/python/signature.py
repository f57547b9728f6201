"""Matching what the user says about the inputs to the arguments of a block."""

from __future__ import annotations

import inspect
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from mx2onnx.exporter.inputs.spec import Input, is_single_shape, make_input
from mx2onnx.exporter.loading.request import ONLY_INPUT, InputShapes, Request
from symbols.core.errors import GraphError, listing, suggestion
from symbols.formats.params import read_params
from symbols.gluon import Block, HybridBlock, SymbolBlock
from symbols.gluon.hybrid_graph import types_in

_T = TypeVar("_T")


def requested_inputs(block: Block, request: Request, names: Sequence[str] = ()) -> list[Input]:
    """Return one input for each argument of the block, with what the request says about it.

    Unless `names` are given, inputs are called `data`, or `data0`, `data1` and so on, as in Gluon's `export`.
    The user may also call them by the names of the arguments, or name them all freely, in order.
    """
    shapes, examples, dtypes = _listed(request.shapes), _listed(request.examples), request.dtypes
    if not shapes and not examples:
        examples = _sample_shapes(request)
    if not names:
        keys = [key for each in (shapes, examples, dtypes) if isinstance(each, Mapping) for key in each]
        listed = max((len(each) for each in (shapes, examples) if isinstance(each, Sequence)), default=0)
        names = _input_names(block, list(dict.fromkeys(key for key in keys if key != ONLY_INPUT)), listed)
    if isinstance(dtypes, str) or not isinstance(dtypes, Sequence | Mapping):
        dtypes = [dtypes] * len(names)
    elif isinstance(dtypes, Sequence):
        dtypes = list(itertools.islice(itertools.cycle(dtypes), len(names)))
    columns = zip(names, _in_order(shapes, names), _in_order(dtypes, names), _in_order(examples, names))
    return [make_input(name, shape, dtype, example) for name, shape, dtype, example in columns]


def unused_arguments(block: Block, input_count: int) -> list[str]:
    """Return the arguments after the inputs, which keep their defaults."""
    return _arguments(block)[0][input_count:]


def _sample_shapes(request: Request) -> InputShapes:
    samples = request.samples
    if isinstance(samples, str | os.PathLike):
        samples = read_params(samples, expected="a NumPy .npz file")
    if isinstance(samples, Mapping):
        return {name: np.shape(array) for name, array in samples.items()}
    if samples is None:
        return {}
    return [np.asarray(array).shape for array in (samples if isinstance(samples, list | tuple) else [samples])]


def _listed(shapes: InputShapes | None) -> InputShapes:
    return [shapes] if is_single_shape(shapes) else shapes or {}


def _input_names(block: Block, keys: Sequence[str], listed: int) -> list[str]:
    if isinstance(block, SymbolBlock):
        return block._data_names
    arguments, required = _arguments(block)
    least = listed or max(len(types_in(block._last_arguments)), required)
    if all(numbers := [re.fullmatch(r"data(\d?\d?)", key) for key in keys]) and keys != ["data"]:
        return block._input_names(max([least, *(int(each[1] or 0) + 1 for each in numbers if each)]))
    if set(keys) <= set(arguments):
        return arguments[: max(least, *(arguments.index(key) + 1 for key in keys))]
    if len(keys) < least or not set(keys).isdisjoint(arguments[1:]):
        raise GraphError(
            f"the inputs {listing(keys)} are not the arguments of {type(block).__name__} ({', '.join(arguments)}); "
            f"use those names, or {listing(block._input_names(max(least, len(keys))))}"
        )
    return list(keys)


def _arguments(block: Block) -> tuple[list[str], int]:
    """Return the names of the block's positional arguments, and how many inputs it needs at least."""
    methods = [(block.__call__, 0), (block.forward, 0)]
    if isinstance(block, HybridBlock):
        methods.append((block.hybrid_forward, 1))
    for method, skipped in methods:
        parameters = list(inspect.signature(method).parameters.values())[skipped:]
        parameters = [x for x in parameters if x.kind is x.POSITIONAL_OR_KEYWORD and x.name not in block._reg_params]
        if parameters:
            return [each.name for each in parameters], max(sum(each.default is each.empty for each in parameters), 1)
    return [], 1


def _in_order(values: Sequence[_T | None] | Mapping[str, _T | None], names: Sequence[str]) -> list[_T | None]:
    if not isinstance(values, Mapping):
        return [*values, *[None] * len(names)]
    if ONLY_INPUT in values and len(names) > 1:
        raise GraphError(f"the model has {len(names)} inputs ({listing(names)}); name each: --input NAME=SHAPE")
    if unknown := [key for key in values if key not in (*names, ONLY_INPUT)]:
        problem = f"the model has no input {unknown[0]!r}{suggestion(unknown[0], names)}"
        raise GraphError(f"{problem}; its inputs are {listing(names)}")
    return [values.get(name, values.get(ONLY_INPUT)) for name in names]
