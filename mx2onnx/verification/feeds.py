"""The inputs of each run of a verification: the user's, or drawn ones at two sizes."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mx2onnx.exporter.inputs.fitting import Fitter, axis_names
from mx2onnx.exporter.inputs.guessing import complete_inputs
from mx2onnx.exporter.inputs.sizes import example_sizes, first_sizes, second_sizes
from mx2onnx.exporter.inputs.spec import Input
from mx2onnx.exporter.source import Source
from mx2onnx.verification.random_inputs import draw, index_ranges
from symbols.core.dims import Array, Type
from symbols.core.errors import GraphError, ShapeError, require, suggestion
from symbols.core.graph import Output
from symbols.formats.params import read_params


@dataclass(frozen=True)
class Feed:
    arrays: dict[str, Array]
    types: dict[Output, Type]
    """Of every tensor of the graph, with these arrays."""


def read_samples(samples: Any, source: Source, inputs: Sequence[Input]) -> dict[str, Array]:
    """The user's arrays by input, from a file, a dict or a list in the order of `inputs`. Labels are passed over."""
    names = [each.name for each in inputs]
    labels = set(source.uncut_names) - set(source.graph.input_names)
    place = samples if isinstance(samples, str | os.PathLike) else "inputs"
    arrays = {} if samples is None else read_params(place) if place is samples else samples
    if not isinstance(arrays, Mapping):
        arrays = arrays if isinstance(arrays, list | tuple) else [arrays]
        require(len(arrays) == len(names), f"{place} has {len(arrays)} unnamed arrays, for the inputs {names}")
        arrays = dict(zip(names, arrays))
    for name in sorted(arrays.keys() - set(names) - labels):
        raise GraphError(f"{place}: {name!r} is not an input{suggestion(name, names)}; the inputs are {names}")
    return {name: np.asarray(x) for name, x in arrays.items() if name in names}


def make_feeds(
    source: Source, inputs: Sequence[Input], given: Mapping[str, Array], seed: int, positive: bool
) -> list[Feed]:
    inputs = [replace(each, example=given[each.name].shape) if each.name in given else each for each in inputs]
    if any(each.shape is None for each in inputs):
        inputs, _ = complete_inputs(source, inputs, open_declared=False)
    fitter = Fitter(source)
    inputs = fitter.settle(inputs)
    fitter.types(inputs, example_sizes(inputs))
    first = first_sizes(fitter, inputs)
    if first is None:
        raise ShapeError(
            f"to verify it, no sizes were found for the axes {', '.join(axis_names(inputs))} that the graph takes; "
            f"give inputs with --sample FILE.npz\nThe trial that got furthest ended at {fitter.obstacle}"
        )
    second = first if given else second_sizes(Fitter(source), inputs, first)
    rng, feeds = np.random.default_rng(seed), []
    for sizes in [first] if second == first else [first, second]:
        types = fitter.types(inputs, sizes)
        ranges = index_ranges(source.graph.steps, types, source.weights)
        arrays = {}
        for each in inputs:
            wanted = each.type(dict(sizes))
            if each.name in given:
                arrays[each.name] = _converted(each.name, given[each.name], wanted)
            else:
                arrays[each.name] = draw(wanted, ranges.get(each.name), rng, positive)
        feeds.append(Feed(arrays, types))
    return feeds


def _converted(name: str, array: Array, wanted: Type) -> Array:
    if array.shape != wanted.shape:
        raise ShapeError(f"the array given for {name!r} has shape {array.shape}, and the model takes {wanted.shape}")
    return array.astype(wanted.dtype, order="C")
