"""Loads a model from a path: a checkpoint with a symbol file, or weights whose graph comes from elsewhere."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mx2onnx.exporter.loading.request import Request
from mx2onnx.exporter.loading.sagemaker import load_sagemaker_arrays, log_serving_advice
from mx2onnx.exporter.loading.weights import given_weights, read_weights, weights_file
from mx2onnx.exporter.source import Source
from symbols.formats.atomic import PathLike
from symbols.formats.checkpoint import Checkpoint, find_checkpoint
from symbols.formats.symbol_json import read_graph


@contextlib.contextmanager
def open_files(path: PathLike, request: Request) -> Iterator[Source]:
    """Files that were unpacked from an archive exist until the context ends."""
    chosen = weights_file(request.params)
    with find_checkpoint(path, chosen.name if chosen else None) as checkpoint:
        yield _load_checkpoint(checkpoint, request)


def _load_checkpoint(checkpoint: Checkpoint, request: Request) -> Source:
    if request.code is not None or checkpoint.symbol is None:
        return _build_graph(checkpoint, request)
    graph = read_graph(checkpoint.symbol.path, checkpoint.symbol.name)
    log_serving_advice(checkpoint)
    has_arrays = request.params is not None and weights_file(request.params) is None
    weights = None if has_arrays else checkpoint.weights(request.epoch)
    files = {"symbol": checkpoint.symbol, "params": weights, "shapes": checkpoint.shapes}
    saved = read_weights(weights) if weights else given_weights(request.params)
    return Source(graph, saved, {role: file for role, file in files.items() if file})


def _build_graph(checkpoint: Checkpoint, request: Request) -> Source:
    """Load weights whose graph is not in a symbol file."""
    # These import Gluon, which takes a noticeable part of the time to convert a small checkpoint.
    from mx2onnx.exporter.loading.gluonts.predictor import load_predictor
    from mx2onnx.exporter.loading.python.code import load_code
    from mx2onnx.exporter.loading.zoo import load_zoo_model

    if request.code is not None:
        return load_code(checkpoint, request)
    for load in (load_predictor, load_sagemaker_arrays, load_zoo_model):
        if source := load(checkpoint, request):
            return source
    raise checkpoint.missing_graph_error()
