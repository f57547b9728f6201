"""Finding input shapes at which a block's code runs, where the user has not given every size."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mx2onnx.exporter.inputs.layouts import usual_layout
from mx2onnx.exporter.inputs.sizes import Sizes, axis_roles, example_sizes
from mx2onnx.exporter.inputs.spec import Input
from mx2onnx.exporter.loading.python.errors import ModelCodeError
from mx2onnx.exporter.loading.python.model import PythonModel
from symbols.core.errors import ShapeError, listing
from symbols.gluon import Block, nn

_IMAGE_SIDES = (64, 224, 112, 32, 28, 96, 128, 256, 48, 299)
_LENGTHS = (8, 16, 32, 12, 10, 64, 4, 2)
# Every trial runs the model, although one that fails usually does so in an early layer.
_MAX_TRIALS = 60


def find_example(model: PythonModel, given: Sequence[Input]) -> tuple[list[Input], Sizes]:
    """Return the inputs with a shape each, and sizes for their named axes at which the code runs."""
    failure = None
    for inputs, sizes in itertools.islice(_trials(model, given), _MAX_TRIALS):
        try:
            model.try_inputs([each.at(sizes) for each in inputs])
        except ModelCodeError as error:
            failure = failure or error
        else:
            return inputs, sizes
    unknown = [each.name for each in given if each.shape is None and each.example is None]
    if failure and not unknown and all(min(x.example or x.known_sizes or [1]) > 0 for x in given):
        raise failure
    flags = " ".join(f"--input {each.name}=SHAPE" for each in given)
    problem = f"the shape of {listing(unknown)} is not known" if unknown else "found no sizes that the model accepts"
    raise ShapeError(f"{problem}; give {flags}, or sample inputs" + (f"\nFor example, {failure}" if failure else ""))


def _trials(model: PythonModel, given: Sequence[Input]) -> Iterator[tuple[list[Input], Sizes]]:
    layers: list[Block] = []
    model.block.apply(layers.append)
    weights = ((layer, each.shape or ()) for layer in layers for each in layer.params.values())
    layer, weight = next((pair for pair in weights if len(pair[1]) > 1), (None, ()))
    channels = list(dict.fromkeys(size for size in (*weight[1:2], *weight[:1], 3) if size))
    # A convolution's input has the rank of its weight. Other layers take a batch of vectors, or of sequences.
    is_for_sequences = isinstance(layer, nn.Dense) and not layer._flatten
    ranks = [len(weight)] if len(weight) > 2 else [3, 2] if is_for_sequences else [2, 3]
    unknown = [each for each in given if each.shape is None and each.example is None]
    if len(unknown) > 1 or (unknown and not weight):
        return
    for rank in ranks if unknown else ranks[:1]:
        yield from _sizes(_with_axes(given, rank), channels)


def _with_axes(given: Sequence[Input], rank: int) -> list[Input]:
    """Name the axes of the inputs that have no shape. Inputs share only their batch axis."""
    same_batch = len({each.example[:1] for each in given if each.example}) < 2
    inputs = []
    for each in given:
        letters = usual_layout(("",) * (len(each.example) if each.example else rank))
        has_plain_names = len(given) == 1 and len(set(letters)) == len(letters)
        names = tuple(
            letter if has_plain_names or (letter == "N" and same_batch) else f"{each.name}_{axis}"
            for axis, letter in enumerate(letters)
        )
        inputs.append(replace(each, shape=names) if each.shape is None else each)
    return inputs


def _sizes(inputs: list[Input], channels: Sequence[int]) -> Iterator[tuple[list[Input], Sizes]]:
    known = example_sizes(inputs)
    roles = {name: "H" if role == "W" else role for name, role in axis_roles(inputs).items() if name not in known}
    last_axes = {each.shape[-1] for each in inputs if each.shape and len(each.shape) == 3}
    roles |= {name: "C" for name in roles if name in last_axes}
    options = {
        "N": (1, 2),
        "C": channels,
        "D": (8, 16),
        "H": _IMAGE_SIDES,
        "T": (*_LENGTHS[:1], *channels, *_LENGTHS[1:]),
    }
    used = [role for role in options if role in roles.values()]
    for choice in itertools.product(*(dict.fromkeys(options[role]) for role in used)):
        yield inputs, known | {name: choice[used.index(role)] for name, role in roles.items()}
