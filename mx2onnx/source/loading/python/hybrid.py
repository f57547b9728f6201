"""Uses the graph that a hybrid block builds for itself, as it does for `hybridize`, if it agrees with the code."""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

from mx2onnx.source.inputs.fitting import Fitter
from mx2onnx.source.inputs.guessing import complete_inputs
from mx2onnx.source.inputs.sizes import first_sizes
from mx2onnx.source.inputs.spec import Input
from mx2onnx.source.loading.python import axes
from mx2onnx.source.loading.python.errors import ModelCodeError, blaming_model
from mx2onnx.source.loading.python.model import PythonModel
from mx2onnx.source.loading.python.state import restoring_attributes
from mx2onnx.source.model import Source
from mx2onnx.source.rewrites.editing import with_caveat
from symbols import symbol
from symbols.core.errors import ShapeError
from symbols.dsl.numpy.mode import in_current_mode, np_array
from symbols.gluon import HybridBlock
from symbols.gluon.hybrid_graph import HybridGraph
from symbols.name import NameManager
from symbols.tracing.errors import TraceError
from symbols.tracing.recorder import InlinedOperator

logger = logging.getLogger(__name__)


def build_graph(model: PythonModel, given: Sequence[Input], declare_examples: bool = False) -> Source | None:
    """Run the block on symbols. Returns `None` if it cannot be hybridized."""
    if not isinstance(model.block, HybridBlock):
        return None
    variables = [
        symbol.var(spec.name, shape=spec.example, dtype=spec.dtype) if declare_examples else symbol.var(spec.name)
        for spec in given
    ]
    types = [replace(spec, shape=spec.example or spec.shape).type({}) for spec in given]
    try:
        with (
            restoring_attributes(model.block),
            NameManager(),
            np_array(model.uses_numpy_mode),
            blaming_model("hybridizing"),
        ):
            built = HybridGraph(model.call, types, list(map(in_current_mode, variables)), model.block.collect_params())
    except (ModelCodeError, TraceError) as error:
        logger.info("the block is traced on arrays, because %s", error)
        return None
    return Source(built.graph, {name: weight._data for name, weight in built.weights(types).items()})


def checked(model: PythonModel, built: Source, given: Sequence[Input], requested: Collection[str]) -> Source | None:
    """Return the graph with its inputs, or `None` if the block must be traced. `requested` axes must be dynamic."""
    source = replace(built, graph=model.with_all_inputs(built.graph))
    native, completed = list(given), Fitter(source).try_complete(given)
    if not completed:  # the export casts integer ids and lengths if the graph needs floats
        native = [replace(x, dtype=None) if x.dtype and x.dtype.kind in "iu" else x for x in given]
        completed = Fitter(source).try_complete(native)
    if completed is None or _fixes_any(native, completed, requested):
        return None
    try:
        inputs, assumptions = complete_inputs(source, native, declared_are_examples=True)
    except ShapeError:
        # If shapes are missing, the export asks for them, unless a cut makes them unnecessary.
        return None if all(spec.shape or spec.example for spec in given) else model.with_code(source)
    sizes = first_sizes(Fitter(source), inputs)
    if sizes is None or (requested and axes.axes_with_one_size(source, inputs, sizes, requested).keys() & requested):
        return None
    if any(isinstance(node.op, InlinedOperator) for node in source.graph.steps):
        return axes.record(model, inputs, sizes, requested)  # the Python code of a CustomOp may fix an axis
    typed = [replace(spec, dtype=asked.dtype or spec.dtype) for spec, asked in zip(inputs, given)]
    source = replace(source, inputs=typed, assumptions=assumptions)
    try:
        return model.with_code(source) if model.agrees_with(source, inputs, sizes) else None
    except ModelCodeError as error:
        return with_caveat(
            source, f"the block runs only when hybridized, so it was not compared with its code: {error}"
        )


def _fixes_any(given: Sequence[Input], completed: Sequence[Input], names: Collection[str]) -> bool:
    pairs = (pair for before, after in zip(given, completed) for pair in zip(before.shape or (), after.shape or ()))
    return any(name in names and isinstance(size, int) for name, size in pairs)
