"""The public functions that read an ONNX file."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from mx2onnx.importer.context import Traced
from mx2onnx.importer.reader import Reader, fed_inputs
from symbols import gluon
from symbols.core.attrs import Ints
from symbols.core.dims import BOOL, DTYPES
from symbols.core.errors import FileError, located
from symbols.core.graph import POSITION, Graph, Node, Output
from symbols.formats.atomic import PathLike, file_errors
from symbols.ndarray import NDArray
from symbols.symbol.symbol import Symbol, graph_of

Checkpoint = tuple[Symbol, dict[str, NDArray], dict[str, NDArray]]

_MXNET_2_DTYPES = DTYPES[DTYPES.index(BOOL) + 1 :]


def import_model(model_file: PathLike) -> Checkpoint:
    """Read an ONNX model as an MXNet checkpoint.

    Inputs keep their names and order, and their variables record their shapes and types.

    Args:
        model_file: The path of the ONNX file. External data is read from the same folder.

    Returns:
        The tuple `(symbol, arg_params, aux_params)`.

    Raises:
        FileError: The file cannot be read, or is not an ONNX model.
        GraphError: The model is not valid.
        UnsupportedError: Parts of the model cannot be imported. The message lists them all.

    Example:
        >>> symbol, arg_params, aux_params = mx2onnx.import_model("model.onnx")
    """
    model = _load(model_file)
    with located(model_file):
        traced = Reader(model, Path(model_file).parent).read()
    graph = _with_interface(traced, [each.name for each in model.graph.output])
    arg_params, aux_params = dict[str, NDArray](), dict[str, NDArray]()
    for variable, tensor in traced.captured.items():
        params = aux_params if variable in graph.auxiliary else arg_params
        params[variable.name] = NDArray(np.array(tensor.const, order="C"))
    return Symbol(graph), arg_params, aux_params


def get_model_metadata(model_file: PathLike) -> dict[str, list[tuple[str | Ints | int, ...]]]:
    """Describe the inputs and outputs of an ONNX model.

    Args:
        model_file: The path of the ONNX file.

    Returns:
        A dict. `"input_tensor_data"` lists `(name, shape, ONNX element type)` for each input, and
        `"output_tensor_data"` lists `(name, shape)` for each output. A dynamic axis has size 0.

    Raises:
        FileError: The file cannot be read, or is not an ONNX model.

    Example:
        >>> mx2onnx.get_model_metadata("model.onnx")["input_tensor_data"]
        [('data', (0, 3, 224, 224), 1)]
    """
    graph = _load(model_file).graph

    def shape(info: onnx.ValueInfoProto) -> tuple[int, ...]:
        return tuple(dim.dim_value for dim in info.type.tensor_type.shape.dim)

    return {
        "input_tensor_data": [(each.name, shape(each), each.type.tensor_type.elem_type) for each in fed_inputs(graph)],
        "output_tensor_data": [(each.name, shape(each)) for each in graph.output],
    }


def import_to_gluon(model_file: PathLike, ctx: object = None) -> gluon.SymbolBlock:
    """Read an ONNX model as a Gluon block.

    Args:
        model_file: The path of the ONNX file.
        ctx: Ignored. It is accepted for compatibility with MXNet.

    Returns:
        A block with its weights loaded, which takes the model's inputs in their original order.

    Raises:
        Error: The same errors as `import_model`.

    Example:
        >>> scores = mx2onnx.import_to_gluon("model.onnx")(mx.nd.ones((1, 3, 224, 224)))
    """
    symbol, arg_params, aux_params = import_model(model_file)
    weights = arg_params | aux_params
    inputs = [Symbol(Graph([Output(node)])) for node in graph_of(symbol).variables if node.name not in weights]
    block = gluon.SymbolBlock(symbol, inputs)
    for name, parameter in block.collect_params().items():
        parameter.set_data(weights[name])
    return block


def foreign_operators(symbol: Symbol) -> list[str]:
    """List the operators and element types in an imported graph that MXNet 1.9.1 does not have.

    Args:
        symbol: The symbol that `import_model` or `from_pytorch` returned.

    Returns:
        Their names, sorted. If the list is empty, MXNet can load the graph.

    Example:
        >>> foreign_operators(mx2onnx.import_model("model.onnx")[0])
        ['_onnx_resize']
    """
    found, pending = set(), [graph_of(symbol)]
    while pending:
        for node in pending.pop().nodes:
            pending += node.subgraphs
            if node.op_name.startswith("_onnx_"):
                found.add(node.op_name)
            declared = {node.attrs.get("dtype"), node.attrs.get("__dtype__")}
            found |= {f"dtype={each}" for each in _MXNET_2_DTYPES if declared & {each.name, str(DTYPES.index(each))}}
    return sorted(found)


def _load(path: PathLike) -> onnx.ModelProto:
    """The model without its external data, which is read as it is needed."""
    with file_errors(path):
        try:
            model = onnx.load(path, format="protobuf", load_external_data=False)
        except DecodeError:
            model = onnx.ModelProto()
    if not model.graph.output or not model.opset_import:
        raise FileError(f"{path}: this is not an ONNX model; give a file in ONNX's binary format")
    return model


def _with_interface(traced: Traced, names: list[str]) -> Graph:
    """Give the outputs their ONNX names, and keep all inputs in their order, including unused ones."""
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
