"""`export_model`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from mx2onnx.convert import convert
from mx2onnx.opsets import DEFAULT_OPSET
from mx2onnx.save import save
from symbols.dims import Size, Type
from symbols.graph import Graph
from symbols.io.params import read_params
from symbols.io.symbol_json import read_graph
from symbols.symbol import Symbol, graph_of


def export_model(
    sym: Any,
    params: Any,
    in_shapes: Any = None,
    in_types: Any = np.float32,
    onnx_file_path: Any = "model.onnx",
    dynamic: bool = False,
    dynamic_input_shapes: Any = None,
    *,
    opset_version: int = DEFAULT_OPSET,
    outputs: Any = None,
) -> Any:
    graph = graph_of(sym) if isinstance(sym, Symbol) else read_graph(sym)
    if outputs:
        internals = {output.name: output for node in graph.nodes for output in node.outputs}
        graph = Graph(internals[name] for name in outputs)
    saved = params if isinstance(params, dict) else read_params(params) or {}
    weights = {name.split(":", 1)[-1]: np.asarray(x) for name, x in dict(saved).items()}
    names = [name for name in graph.input_names if name not in weights]
    if len(names) != len(in_shapes):
        names = [node.name for node in graph.variables if node.name not in weights]
    sizes: dict[str, Size] = {}
    dtypes = in_types if isinstance(in_types, list) else [in_types] * len(names)
    inputs = {
        name: Type([sizes.setdefault(d, Size(d)) if isinstance(d, str) else d for d in shape], np.dtype(dtype))
        for name, shape, dtype in zip(names, dynamic_input_shapes if dynamic else in_shapes, dtypes)
    }
    save(convert(graph, weights, inputs, opset_version), opset_version, Path(onnx_file_path), {})
    return onnx_file_path
