"""Loads weights together with the Python code that `--model` names."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

import symbols
from mx2onnx.exporter.loading.python.blocks import load_block
from mx2onnx.exporter.loading.python.expression import ModelExpression
from mx2onnx.exporter.loading.python.parameters import load_all_weights
from mx2onnx.exporter.loading.python.state import reachable_values, shared_random_states
from mx2onnx.exporter.loading.request import Request
from mx2onnx.exporter.loading.weights import read_weights
from mx2onnx.exporter.source import Source
from symbols.compat.offline import no_downloads
from symbols.core.errors import FileError
from symbols.dsl.numpy.mode import np_array
from symbols.formats.checkpoint import Checkpoint
from symbols.gluon import Block
from symbols.name import NameManager
from symbols.ndarray import NDArray
from symbols.symbol.symbol import Symbol, graph_of
from symbols.tracing.errors import TraceError


def load_code(checkpoint: Checkpoint, request: Request) -> Source:
    expression = ModelExpression.parse(request.code or "")
    file = checkpoint.weights(request.epoch)
    if file is None:
        raise FileError(f"{request.model} has no weights for --model; give the .params file as the model")
    arrays = read_weights(file)
    symbols.install_as_mxnet()
    # The code may turn NumPy mode on, and `np_array` turns it off again. Names are numbered as in a new process.
    with no_downloads(), np_array(False), NameManager():
        target = expression.resolve()
        before = shared_random_states()
        network = expression.build(target)
        if isinstance(network, Symbol):
            return Source(graph_of(network), arrays, {"params": file})
        if shared_random_states() != before:
            _require_no_random_constants(network, lambda: expression.build(target))
        load_all_weights(network, arrays, str(file.name))
        return load_block(network, request, {"params": file})


def _require_no_random_constants(block: Block, build_again: Callable[[], object]) -> None:
    """An array that is generated when the block is built is not in the weights file, so its real value is lost."""
    other = dict(reachable_values(build_again()))
    for path, value in reachable_values(block):
        if isinstance(value, NDArray | np.ndarray) and not np.array_equal(value, np.asarray(other.get(path))):
            raise TraceError(
                f"{path} gets other random values each time that the network is built, and the weights file cannot "
                "restore the ones that it was trained with; load the original values in the code"
            )
