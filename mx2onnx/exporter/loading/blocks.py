"""Loads a Gluon block by tracing it."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from mx2onnx.exporter.loading.request import Request
from mx2onnx.exporter.loading.weights import given_weights
from mx2onnx.exporter.source import Source
from symbols.core.dims import Size, Type
from symbols.core.errors import GraphError
from symbols.formats.archives import File
from symbols.gluon.base import Block
from symbols.gluon.block import HybridBlock, trace


def load_block(block: Block, request: Request, files: Mapping[str, File]) -> Source:
    """Trace a block. Its weights come from `files["params"]`, or from `request.params`, or are those it has."""
    if not isinstance(block, HybridBlock):
        raise GraphError(f"a model is a path, a Symbol or a HybridBlock, not {type(block)}")
    if "params" in files and request.model is not block:
        block.load_parameters(files["params"].path)
    shapes: Any = request.shapes if request.examples is None else request.examples
    types = None
    if isinstance(shapes, list | tuple):
        dims = [[int(dim) if isinstance(dim, int | np.integer) and dim >= 0 else Size() for dim in x] for x in shapes]
        given: Any = request.dtypes
        dtypes = itertools.cycle(given if isinstance(given, list | tuple) else [given or np.float32])
        types = [Type(shape, np.dtype(dtype)) for shape, dtype in zip(dims, dtypes)]
    elif request.model is not block:
        types = [Type()]
    graph, saved, call_order = trace(block, types)
    return Source(graph, saved | given_weights(request.params), files, call_order=call_order)
