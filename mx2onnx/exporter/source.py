"""The model to work on: a graph, cut to the wanted outputs, and its weights, from files or from objects."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mx2onnx.exporter.naming import plain_name
from mx2onnx.exporter.plugins import load_installed_plugins
from symbols.core.dims import DTYPES, Array, Size, Type
from symbols.core.errors import FileError, GraphError, UnsupportedError, located, require, suggestion
from symbols.core.graph import POSITION, Graph, Output
from symbols.core.registry import Operator
from symbols.formats.archives import File
from symbols.formats.atomic import file_errors
from symbols.formats.checkpoint import find_checkpoint
from symbols.formats.params import read_params, variable_name
from symbols.formats.symbol_json import read_graph
from symbols.ops.control_flow import ControlFlow
from symbols.symbol.symbol import Symbol, graph_of

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    graph: Graph
    saved: Mapping[str, Array]
    """Every saved array, whether the graph uses it or not."""
    files: Mapping[str, File] = field(default_factory=dict)
    """Those it came from, under `symbol`, `params` and `shapes`."""
    uncut_names: Sequence[str] = ()
    """The variables of the graph as it was before any cut."""
    call_order: Sequence[str] = ()
    """For a block: the names of its inputs, in the order in which it is called with them."""

    @functools.cached_property
    def weights(self) -> dict[str, Array]:
        weights = {name: self.saved[name] for name in self.graph.input_names if name in self.saved}
        for name, array in weights.items():
            require(array.dtype in DTYPES, f"weight {name!r} holds {array.dtype}, which is not one of MXNet's types")
        return weights

    @functools.cached_property
    def missing_weights(self) -> list[str]:
        """The variables with no saved value that stand where a weight belongs, or that Gluon marked as parameters."""
        imported_inputs = {node.name for node in self.graph.variables if POSITION in node.attrs}
        names = _weight_names(self.graph) - imported_inputs
        return [name for name in self.graph.input_names if name in names and name not in self.saved]

    @functools.cached_property
    def data_names(self) -> list[str]:
        """The variables that inference needs, and that are not weights."""
        weights = {*self.weights, *self.missing_weights}
        return [name for name in self.graph.input_names if name not in weights]

    def hashes(self) -> dict[str, str]:
        digests = {}
        for role in sorted(self.files.keys() & {"symbol", "params"}):
            with file_errors(self.files[role].name), self.files[role].path.open("rb") as file:
                digests[f"mxnet_{role}_sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
        return digests


def _weight_names(graph: Graph) -> set[str]:
    expected = {node for node in graph.variables if {"__wd_mult__", "__storage_type__"} <= node.attrs.keys()}
    for node in (node for node in reversed(graph.steps) if node.is_supported):
        if node.subgraphs:
            places = set(_weight_places(node.op))
            sources = [source for at, source in enumerate(node.operands) if at in places]
        elif node in expected and node.op.copies_values:
            sources = list(node.operands)
        else:
            sources = list(node.weight_operands.values())
        expected.update(source.node for source in sources)
    return {node.name for node in expected if node.is_variable}


def _weight_places(op: Operator) -> Iterator[int]:
    """Which of its inputs are weights inside its subgraphs. A fused layer's variables are its inputs, in order."""
    for index, body in enumerate(op.subgraphs):
        places = op.wiring()[index][0] if isinstance(op, ControlFlow) else itertools.count()
        names = _weight_names(body)
        yield from (at for at, variable in zip(places, body.variables) if variable.name in names)


@contextlib.contextmanager
def open_source(
    model: Any,
    params: Any = None,
    outputs: Sequence[str] | str | None = None,
    epoch: int | None = None,
    block_inputs: tuple[Any, Any] = (None, None),
) -> Iterator[Source]:
    """Within the block its files can be read, and a complaint about its graph names the symbol file.

    `model` is a path, a symbol, or a hybrid block, which is traced on `block_inputs`: lists of shapes and of types.
    """
    load_installed_plugins()
    files: dict[str, File] = {}
    saved, call_order = dict[str, Array](), list[str]()
    if isinstance(params, str | os.PathLike):
        files["params"] = File(Path(params), Path(params))
    with contextlib.ExitStack() as stack:
        if isinstance(model, str | os.PathLike):
            checkpoint = stack.enter_context(find_checkpoint(model, params if files else None))
            graph = read_graph(checkpoint.symbol.path, checkpoint.symbol.name)
            weights = checkpoint.weights(epoch) if params is None or files else None
            found = {"symbol": checkpoint.symbol, "params": weights, "shapes": checkpoint.shapes}
            files = {role: file for role, file in found.items() if file}
        elif isinstance(model, Symbol):
            graph = graph_of(model)
        else:
            graph, saved, call_order = _traced(model, *block_inputs)
        for role, file in files.items():
            logger.info("%s: %s", role, file.name)
        saved |= _read_weights(files["params"]) if "params" in files else _by_variable({} if params is None else params)
        try:
            cut = _cut(graph, [outputs] if isinstance(outputs, str) else outputs)
            yield Source(cut, saved, files, list(dict.fromkeys(node.name for node in graph.variables)), call_order)
        except (GraphError, UnsupportedError):
            with located(files["symbol"].name) if "symbol" in files else contextlib.nullcontext():
                raise


def _traced(model: Any, shapes: Any, dtypes: Any) -> tuple[Graph, dict[str, Array], list[str]]:
    from symbols.gluon import block  # only those who have a block pay for Gluon

    require(isinstance(model, block.HybridBlock), f"a model is a path, a Symbol or a HybridBlock, not {type(model)}")
    if not isinstance(shapes, list | tuple):
        return block.trace(model, None)
    dims = [[int(dim) if isinstance(dim, int | np.integer) and dim >= 0 else Size() for dim in x] for x in shapes]
    dtypes = itertools.cycle(dtypes if isinstance(dtypes, list | tuple) else [dtypes or np.float32])
    return block.trace(model, [Type(shape, np.dtype(dtype)) for shape, dtype in zip(dims, dtypes)])


def _read_weights(file: File) -> dict[str, Array]:
    arrays = read_params(file.path, file.name)
    with located(file.name):
        if arrays and isinstance(arrays, list):
            raise FileError("its arrays have no names, so nothing ties them to the graph; save them as a dict")
        return _by_variable(arrays)


def _by_variable(params: Any) -> dict[str, Array]:
    """Arrays from a dict, or from `[arg_params, aux_params]`, without the `arg:` or `aux:` before their names."""
    arrays: dict[str, Array] = {}
    for group in params if isinstance(params, list | tuple) else [params]:
        require(isinstance(group, Mapping), f"params is a path, a dict of arrays or two such dicts, not {type(group)}")
        for key, value in group.items():
            name, array = variable_name(key), np.asarray(value)
            if name in arrays and not np.array_equal(arrays[name], array):
                raise GraphError(f"there are two different arrays for {name!r}; remove one")
            arrays[name] = array
    return arrays


def _cut(graph: Graph, outputs: Sequence[str] | None) -> Graph:
    return Graph(_find_tensor(graph, name) for name in outputs) if outputs else graph


def _find_tensor(graph: Graph, name: str) -> Output:
    """By its MXNet name, or else by the one that an export gives it."""
    # Listing a node's outputs parses its attributes, and what lies beyond the cut need only load.
    stems = {name[: found.start()] for found in re.finditer(r"[_\d]|$", name)}
    candidates = [output for node in graph.nodes if node.name in stems for output in node.outputs]
    matches = [x for x in candidates if x.name == name] or [x for x in candidates if plain_name(x) == name]
    matches = [x for x in matches if x in graph.heads] or matches
    if not matches:
        nodes = [node.name for node in graph.nodes if not node.is_variable]
        known = [f"{each}_output" for each in nodes] + [x.name for x in candidates if not x.node.is_variable]
        hint = suggestion(name, dict.fromkeys(known)) or suggestion(name, dict.fromkeys(nodes))
        raise GraphError(f"no tensor is called {name!r}{hint}; `mx2onnx inspect` lists them")
    if len(matches) > 1 and not matches[0].node.is_variable:
        raise GraphError(f"{len(matches)} tensors are called {name!r}; give their nodes different names in the graph")
    return matches[0]
