"""Loads the folder that a GluonTS predictor's `serialize` writes by default, which names a class and its arguments."""

from __future__ import annotations

import importlib.util
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

import symbols
from mx2onnx.exporter.inputs.spec import Input
from mx2onnx.exporter.loading.python.blocks import load_block
from mx2onnx.exporter.loading.python.errors import ModelCodeError, blaming_model
from mx2onnx.exporter.loading.python.gluonts_json import read_gluonts_json
from mx2onnx.exporter.loading.python.model import PythonModel
from mx2onnx.exporter.loading.python.parameters import load_all_weights
from mx2onnx.exporter.loading.python.signature import requested_inputs
from mx2onnx.exporter.loading.request import Request
from mx2onnx.exporter.loading.weights import read_weights
from mx2onnx.exporter.source import Source
from symbols.compat.offline import no_downloads
from symbols.core.dims import FLOAT32, Array
from symbols.core.errors import FileError, ShapeError, UnsupportedError
from symbols.formats.archives import File
from symbols.formats.checkpoint import Checkpoint
from symbols.gluon import Block
from symbols.name import NameManager

_Shapes = dict[str, tuple[int, ...]]
_Transformation = Callable[..., Iterable[Mapping[str, Array]]]

# The fields of a data set whose number of features is not saved in the predictor, but follows from its weights.
_FEATURES = ("feat_static_real", "feat_dynamic_real", "past_feat_dynamic_real")
# The most features that are tried, in one field and in each of several.
_MAX_FEATURES, _MAX_FEATURES_EACH = 256, 12
_SERIES_LENGTH = 50


def load_predictor(checkpoint: Checkpoint, request: Request, network_file: File) -> Source:
    if importlib.util.find_spec("gluonts") is None:
        raise UnsupportedError(
            f"{network_file.name.parent} is a GluonTS predictor, whose network is built by GluonTS's own code; "
            "install the version in its version.json, for example with: pip install gluonts==0.13.9"
        )
    weights, settings, transformation = (
        _required(checkpoint.weights(request.epoch), "prediction_net-0000.params", network_file),
        *(_required(checkpoint.file_named(x), x, network_file) for x in ("parameters.json", "input_transform.json")),
    )
    symbols.install_as_mxnet()
    with no_downloads(), NameManager():
        network = read_gluonts_json(network_file)
        if not isinstance(network, Block):
            raise FileError(f"{network_file.name} does not describe a network; serialize the predictor again")
        load_all_weights(network, read_weights(weights), str(weights.name))
        names, dtype = read_gluonts_json(settings, "input_names"), read_gluonts_json(settings, "dtype")
        if not isinstance(names, list) or not isinstance(dtype, type):
            raise FileError(f"{settings.name} has no valid input_names and dtype; serialize the predictor again")
        inputs = [Input(str(name), dtype=np.dtype(dtype)) for name in names]
        given = [each.name for each in requested_inputs(network, request, names) if each.shape or each.example]
        if len(given) < len(names):
            inputs = _with_shapes(network, inputs, transformation)
        return load_block(network, request, {"symbol": network_file, "params": weights}, inputs)


def _required(file: File | None, name: str, network_file: File) -> File:
    if file is None:
        raise FileError(f"{network_file.name.parent} has no {name}; give the whole folder that `serialize` wrote")
    return file


def _with_shapes(network: Block, inputs: Sequence[Input], file: File) -> list[Input]:
    """Find the shapes by passing a made-up series through the predictor's own input transformation."""
    transformation = read_gluonts_json(file)
    if not callable(transformation):
        raise FileError(f"{file.name} does not describe a transformation; serialize the predictor again")

    def shaped(counts: Mapping[str, int]) -> list[Input]:
        with blaming_model(f"finding the input shapes with {file.name} (--input gives them instead)"):
            entry = _transformed_entry(network, transformation, dict.fromkeys(_FEATURES, 1) | dict(counts))
            return [replace(each, shape=("N", *np.shape(entry[each.name]))) for each in inputs]

    fields = [field for field in _FEATURES if shaped({field: 2}) != shaped({})]
    if not fields:
        return shaped({})
    limit = _MAX_FEATURES if len(fields) == 1 else _MAX_FEATURES_EACH
    trials = (shaped(dict(zip(fields, counts))) for counts in itertools.product(range(1, limit), repeat=len(fields)))
    model = PythonModel(network, [each.name for each in inputs])
    fitting = list(itertools.islice((each for each in trials if _runs(model, each)), 2))
    if len(fitting) != 1:
        flags = " ".join(f"--input {each}" for each in (fitting[0] if fitting else shaped({})))
        raise ShapeError(
            f"the predictor does not record how many features it has in {' and '.join(fields)}; "
            f"give all input shapes, with your numbers of features: {flags}"
        )
    return fitting[0]


def _runs(model: PythonModel, inputs: Sequence[Input]) -> bool:
    try:
        model.run({each.name: each.array for each in model.examples(inputs, {"N": 1})})
    except ModelCodeError:
        return False
    return True


def _transformed_entry(
    network: Block, transformation: _Transformation, counts: Mapping[str, int]
) -> Mapping[str, Array]:
    """The transformation removes or overwrites the fields that the model does not use."""
    arguments = getattr(network, "__init_args__", {})
    target_dim = arguments.get("target_dim") or arguments.get("num_series")
    length = _SERIES_LENGTH + arguments.get("prediction_length", 0)
    entry = {
        "start": importlib.import_module("pandas").Period("2020-01-01", arguments.get("freq") or "D"),
        "target": np.ones((target_dim, _SERIES_LENGTH) if target_dim else _SERIES_LENGTH, FLOAT32),
        "feat_static_cat": np.zeros(len(arguments.get("cardinality") or [1]), FLOAT32),
        "feat_static_real": np.ones(counts["feat_static_real"], FLOAT32),
        "feat_dynamic_real": np.ones((counts["feat_dynamic_real"], length), FLOAT32),
        "past_feat_dynamic_real": np.ones((counts["past_feat_dynamic_real"], _SERIES_LENGTH), FLOAT32),
    }
    return next(iter(transformation([entry], is_train=False)))
