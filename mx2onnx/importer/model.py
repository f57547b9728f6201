"""From an ONNX file to a Symbol and its weights."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from mx2onnx.importer.context import Traced
from mx2onnx.importer.reader import Reader, fed_inputs
from symbols import gluon
from symbols.core.dims import BOOL, DTYPES
from symbols.core.errors import FileError, located
from symbols.core.graph import POSITION, Graph, Node, Output
from symbols.formats.atomic import PathLike, file_errors
from symbols.ndarray import NDArray
from symbols.symbol.symbol import Symbol, graph_of

Checkpoint = tuple[Symbol, dict[str, NDArray], dict[str, NDArray]]

_LATER_DTYPES = DTYPES[DTYPES.index(BOOL) + 1 :]
"""The element types that came with MXNet 2."""


def import_model(model_file: PathLike) -> Checkpoint:
    """Read an ONNX model, and return `(symbol, arg_params, aux_params)`.

    Inputs keep their names and order, and their variables record their shapes and types. Whatever cannot be imported
    is listed in one `UnsupportedError`.
    """
    model = _load(model_file)
    with located(model_file):
        traced = Reader(model, Path(model_file).parent).read()
    graph = _finished(traced, [each.name for each in model.graph.output])
    arg_params, aux_params = dict[str, NDArray](), dict[str, NDArray]()
    for variable, tensor in traced.captured.items():
        params = aux_params if variable in graph.auxiliary else arg_params
        params[variable.name] = NDArray(np.array(tensor.const, order="C"))
    return Symbol(graph), arg_params, aux_params


def get_model_metadata(model_file: PathLike) -> dict[str, list[tuple[Any, ...]]]:
    """The inputs as `(name, shape, ONNX element type)`, and the outputs as `(name, shape)`. An open size is 0."""
    graph = _load(model_file).graph

    def shape(info: onnx.ValueInfoProto) -> tuple[int, ...]:
        return tuple(dim.dim_value for dim in info.type.tensor_type.shape.dim)

    return {
        "input_tensor_data": [(each.name, shape(each), each.type.tensor_type.elem_type) for each in fed_inputs(graph)],
        "output_tensor_data": [(each.name, shape(each)) for each in graph.output],
    }


def import_to_gluon(model_file: PathLike, ctx: object = None) -> gluon.SymbolBlock:
    """Read an ONNX model as a block with its weights loaded. It takes the model's inputs in their order."""
    symbol, arg_params, aux_params = import_model(model_file)
    weights = arg_params | aux_params
    inputs = [Symbol(Graph([Output(node)])) for node in graph_of(symbol).variables if node.name not in weights]
    block = gluon.SymbolBlock(symbol, inputs)
    for name, parameter in block.collect_params().items():
        parameter.set_data(weights[name])
    return block


def foreign_operators(symbol: Symbol) -> list[str]:
    """The operators and element types in an imported graph that MXNet 1.9.1 lacks. With none, it can load the graph."""
    found, pending = set(), [graph_of(symbol)]
    while pending:
        for node in pending.pop().nodes:
            pending += node.subgraphs
            if node.op_name.startswith("_onnx_"):
                found.add(node.op_name)
            declared = {node.attrs.get("dtype"), node.attrs.get("__dtype__")}
            found |= {f"dtype={each}" for each in _LATER_DTYPES if declared & {each.name, str(DTYPES.index(each))}}
    return sorted(found)


def _load(path: PathLike) -> onnx.ModelProto:
    """The model without its external data, which is read as it is needed."""
    with file_errors(path):
        try:
            model = onnx.load(path, format="protobuf", load_external_data=False)
        except DecodeError:
            model = onnx.ModelProto()
    if not model.graph.output or not model.opset_import:
        raise FileError(f"{path}: this is not an ONNX model")
    return model


def _finished(traced: Traced, names: list[str]) -> Graph:
    """Give the heads the model's names, and keep its inputs in their order, even those that nothing reads."""
    heads, used = list(traced.graph.heads), set(traced.graph.variables)
    if unused := [Output(node) for node in traced.inputs if node not in used]:
        counted = {"num_args": str(1 + len(unused))}
        heads[-1] = Output(Node(names[-1], "_onnx_keep", counted, [heads[-1], *unused], numpy_shapes=True))
    for position, variable in enumerate(traced.inputs):
        variable.attrs[POSITION] = str(position)
    renamed = set()
    for at, (name, (node, _)) in enumerate(zip(names, heads)):
        if not node.is_variable and node not in renamed and node.output_names == ["output"]:
            node.name = name
            renamed.add(node)
        elif node.name != name:
            heads[at] = Output(Node(name, "_copy", inputs=[heads[at]], numpy_shapes=True))
    return Graph(heads)
