"""Chooses the loader for a model."""

from __future__ import annotations

import contextlib
import logging
import os
from collections.abc import Iterator
from dataclasses import replace

from mx2onnx.exporter.loading.files import open_files
from mx2onnx.exporter.loading.request import Request
from mx2onnx.exporter.loading.weights import given_weights, weights_file
from mx2onnx.exporter.plugins import load_installed_plugins
from mx2onnx.exporter.source import Source
from symbols.core.errors import GraphError, UnsupportedError, located
from symbols.symbol.symbol import Symbol, graph_of

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def open_source(request: Request) -> Iterator[Source]:
    """Load a model. Until the context ends, its files can be read and errors about its graph name the symbol file."""
    load_installed_plugins()
    with _open(request) as source:
        for role, file in source.files.items():
            logger.info("%s: %s", role, file.name)
        try:
            names = list(dict.fromkeys(node.name for node in source.graph.variables))
            yield replace(source, uncut_names=names)
        except (GraphError, UnsupportedError):
            with located(source.files["symbol"].name) if "symbol" in source.files else contextlib.nullcontext():
                raise


def _open(request: Request) -> contextlib.AbstractContextManager[Source]:
    model = request.model
    if isinstance(model, str | os.PathLike):
        return open_files(model, request)
    if request.code is not None:
        raise GraphError("with model=..., the first argument must be the path of the weights")
    file = weights_file(request.params)
    files = {"params": file} if file else {}
    if isinstance(model, Symbol):
        return contextlib.nullcontext(Source(graph_of(model), given_weights(request.params), files))
    from mx2onnx.exporter.loading.python.blocks import open_block  # imports Gluon, which checkpoints do not need

    return open_block(model, request, files)
