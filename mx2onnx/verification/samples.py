"""Reading the arrays that the user supplies: sample inputs, and the outputs that are expected for them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

import numpy as np

from mx2onnx.exporter.inputs.spec import Input
from mx2onnx.exporter.source import Source
from mx2onnx.verification.images import are_images, read_images
from mx2onnx.verification.options import Arrays
from symbols.core.dims import Array
from symbols.core.errors import GraphError, listing, suggestion
from symbols.formats.params import read_params


def read_samples(
    samples: Arrays | None, source: Source, inputs: Sequence[Input], max_images: int = 8
) -> dict[str, Array]:
    """The sample inputs by name. Labels, and inputs that a cut has removed, are ignored."""
    if samples is None:
        return {}
    if are_images(samples):
        return read_images(samples, source, inputs, max_images)
    names = [each.name for each in inputs]
    unused = set(source.uncut_names) - set(source.graph.input_names)
    arrays = _read(samples, "input", names, {*names, *unused})
    return {name: x for name, x in arrays.items() if name in names}


def read_expected(expect: Arrays, source: Source, output_names: Sequence[str]) -> list[Array | None]:
    """The expected value of each output, if there is one. An output may have its ONNX name or its MXNet name."""
    mxnet_names = [head.name for head in source.graph.heads]
    arrays = _read(expect, "output", output_names, {*output_names, *mxnet_names})
    if not arrays:
        raise GraphError(f"no expected outputs were given; give an array for at least one of {listing(output_names)}")
    return [arrays.get(name, arrays.get(alias)) for name, alias in zip(output_names, mxnet_names)]


def _read(given: Arrays, role: str, names: Sequence[str], accepted: set[str]) -> dict[str, Array]:
    """Read a file, a dict or a list in the order of `names`. `role` is "input" or "output"."""
    subject = f"the {role}s given"
    if isinstance(given, str | os.PathLike):
        subject, given = os.fspath(given), read_params(given, expected="a NumPy .npz file")
    if not isinstance(given, Mapping):
        listed = given if isinstance(given, list | tuple) else [np.asarray(given)]
        if len(listed) != len(names):
            raise GraphError(
                f"{subject}: there are {len(listed)} unnamed arrays for the {len(names)} {role}s {listing(names)}; "
                f"give one for each {role}, or name them"
            )
        given = dict(zip(names, listed))
    arrays = {name: np.asarray(x) for name, x in given.items()}
    for name, array in arrays.items():
        if name not in accepted:
            raise GraphError(
                f"{subject}: {name!r} is not an {role}{suggestion(name, names)}; use the names {listing(names)}"
            )
        if array.dtype.kind not in "biuf":
            raise GraphError(f"{subject}: {name!r} has type {array.dtype}; give an array of real numbers")
    return arrays
