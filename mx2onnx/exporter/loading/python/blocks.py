"""Turns a Gluon block into a graph.

A hybrid block can build its own graph, as it does for `hybridize`. That graph keeps loops and branches, and shows
which input shapes fit, so it is used if it agrees with the code. Every other block is traced.
"""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mx2onnx.exporter.inputs.fitting import Fitter, axis_names
from mx2onnx.exporter.inputs.guessing import complete_inputs
from mx2onnx.exporter.inputs.sizes import Sizes, first_sizes
from mx2onnx.exporter.inputs.spec import Input
from mx2onnx.exporter.loading.python import axes
from mx2onnx.exporter.loading.python.errors import ModelCodeError
from mx2onnx.exporter.loading.python.examples import find_example
from mx2onnx.exporter.loading.python.model import PythonModel
from mx2onnx.exporter.loading.python.parameters import borrowing_weights
from mx2onnx.exporter.loading.python.signature import requested_inputs
from mx2onnx.exporter.loading.python.state import restoring_attributes
from mx2onnx.exporter.loading.request import Request
from mx2onnx.exporter.loading.weights import given_weights
from mx2onnx.exporter.source import PythonCode, Source
from symbols import symbol
from symbols.core.dims import FLOAT32, DType
from symbols.core.errors import GraphError, ShapeError
from symbols.dsl.numpy.mode import in_current_mode
from symbols.formats.archives import File
from symbols.gluon import Block, HybridBlock
from symbols.gluon.hybrid_graph import HybridGraph, types_in
from symbols.name import NameManager
from symbols.tracing.recorder import InlinedOperator

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def open_block(block: object, request: Request, files: Mapping[str, File]) -> Iterator[Source]:
    """Load a block that the caller has built. It has the weights of `request.params` until the context ends."""
    if not isinstance(block, Block):
        raise GraphError(f"the model must be a path, a Symbol or a Gluon block, not {type(block).__name__}")
    origin = str(files["params"].name) if files else "params"
    with borrowing_weights(block, given_weights(request.params), origin):
        yield load_block(block, request, files)


def load_block(block: Block, request: Request, files: Mapping[str, File], defaults: Sequence[Input] = ()) -> Source:
    """Turn a block that has its weights into a graph. `defaults` describes the inputs where the request does not."""
    given = requested_inputs(block, request, [each.name for each in defaults])
    requested = axis_names(given)
    last_call = types_in(block._last_arguments) if request.model is block else []
    if len(last_call) == len(given):
        defaults = [Input(x.name, None, of.dtype, of.static_shape) for x, of in zip(given, last_call)]
    for position, (each, default) in enumerate(zip(given, defaults)):
        given[position] = replace(
            default if each.shape is None and not each.example else each, dtype=each.dtype or default.dtype
        )
    model = PythonModel(block, [each.name for each in given])
    source = _own_graph(model, given, request, requested) or _traced(model, given, request, requested)
    for assumption in source.assumptions:
        logger.info("%s", assumption)
    has_all_inputs = set(model.input_names) <= set(source.graph.input_names)
    code = PythonCode(source.graph, functools.partial(model.reference_outputs, count=len(source.graph.heads)))
    return replace(source, files=files, call_order=model.input_names, code=code if has_all_inputs else None)


def _own_graph(model: PythonModel, given: list[Input], request: Request, requested: Sequence[str]) -> Source | None:
    """Return the graph that a hybrid block builds, or `None` if it builds none or a wrong one."""
    is_callers = request.model is model.block
    source = _hybridized(model, given, declare_examples=is_callers and not (request.shapes or request.examples))
    if source is None or (is_callers and model.block._active):
        return source
    whole = replace(source, graph=model.with_all_inputs(source.graph))
    source = source if is_callers else whole
    try:
        inputs, assumptions = complete_inputs(whole, given, open_declared=True)
    except ShapeError:
        return None if all(x.shape or x.example for x in given) else source  # the export then asks for the shapes
    sizes = first_sizes(Fitter(whole), inputs)
    if sizes is None or not _agrees(model, whole, inputs, sizes):
        return None
    if is_callers:  # its inputs are resolved like those of a symbol
        return source
    fixed = {name: size for x, y in zip(given, inputs) for name, size in zip(x.shape or (), y.shape or ())}
    one_size = [name for name in requested if isinstance(fixed[name], int)]
    axes.require_dynamic(given, requested, dict.fromkeys(one_size, axes.ONE_SIZE))
    if requested:
        axes.require_dynamic(inputs, requested, axes.axes_with_one_size(source, inputs, sizes, requested))
    return replace(source, inputs=inputs, assumptions=assumptions)


def _agrees(model: PythonModel, source: Source, inputs: Sequence[Input], sizes: Sizes) -> bool:
    try:
        return model.agrees_with(source, inputs, sizes)
    except ModelCodeError:
        return False


def _hybridized(model: PythonModel, given: Sequence[Input], declare_examples: bool) -> Source | None:
    if not isinstance(model.block, HybridBlock):
        return None
    variables = [
        symbol.var(each.name, shape=each.example, dtype=each.dtype) if declare_examples else symbol.var(each.name)
        for each in given
    ]
    types = [replace(each, shape=each.example or each.shape).type({}) for each in given]
    try:
        with restoring_attributes(model.block), NameManager():
            built = HybridGraph(model.call, types, list(map(in_current_mode, variables)), model.block.collect_params())
    except Exception:  # the code works only on arrays, and tracing reports any fault that it has on those
        return None
    if any(isinstance(node.op, InlinedOperator) for node in built.graph.steps):
        return None
    weights = {name: each._data for name, each in built.weights(types).items()}
    return Source(built.graph, weights)


def _traced(model: PythonModel, given: Sequence[Input], request: Request, requested: Sequence[str]) -> Source:
    dtype = _usual_dtype(model.block)
    given = [replace(each, dtype=each.dtype or dtype) for each in given]
    inputs, sizes = find_example(model, given)
    source = axes.record(model, inputs, sizes, requested)
    guessed = [found for each, found in zip(given, source.inputs) if each.shape is None]
    assumed = [f"assumed {each}, from running the code; --input chooses another shape" for each in guessed]
    return replace(source, assumptions=[*assumed, *source.assumptions])


def _usual_dtype(block: Block) -> DType:
    """A block that was cast to float16 or float64 takes inputs of that type."""
    dtypes = (np.dtype(each.dtype) for each in block.collect_params().values())
    return next((dtype for dtype in dtypes if dtype.kind == "f"), FLOAT32)
