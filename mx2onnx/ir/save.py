"""Writing the model file. Weights are streamed from where they lie, since protobuf would copy them four times."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx

from mx2onnx.ir.graph import Graph, Value
from mx2onnx.ir.opsets import element_type
from mx2onnx.ir.protos import graph_proto, value_info
from symbols.core.version import __version__

PROTOBUF_LIMIT = 2**31 - 1
_SMALLEST_EXTERNAL = 1024  # shapes and axes stay in the model, where shape inference can read them
_PAGE = 4096
_CHUNK_BYTES = 1 << 20


def save(
    graph: Graph, opset: int, path: Path, metadata: Mapping[str, str], *, external: bool = False, annotate: bool = False
) -> list[Path]:
    """Write the model, and return its files: weights go to `<path>.data` if `external`, or too large for protobuf.

    `annotate` records the type of every inner tensor.
    """
    imports = [onnx.helper.make_opsetid("", opset)]
    model = onnx.ModelProto(producer_name="mx2onnx", producer_version=__version__, opset_import=imports)
    model.ir_version = onnx.helper.find_min_ir_version_for(imports)
    onnx.helper.set_model_props(model, dict(metadata))
    body = graph_proto(graph, "main", opset)
    if annotate:
        heads = set(graph.outputs)
        body.value_info.extend(value_info(x) for node in graph.nodes for x in node.outputs if x not in heads)

    inline, data_path = graph.initializers(), path.with_name(f"{path.name}.data")
    external = external or model.ByteSize() + _graph_length(body, inline) + 16 > PROTOBUF_LIMIT
    outside = [x for x in inline if _nbytes(x) >= _SMALLEST_EXTERNAL] if external else []
    inline = [x for x in inline if _nbytes(x) < _SMALLEST_EXTERNAL] if external else inline
    if outside:
        with data_path.open("wb") as data:
            for x in outside:
                body.initializer.append(_reference(x, data_path.name, data.seek(-(-data.tell() // _PAGE) * _PAGE)))
                _write_content(data, x)
    with path.open("wb") as file:
        file.write(model.SerializeToString() + _field(model.GRAPH_FIELD_NUMBER, _graph_length(body, inline)))
        file.write(body.SerializeToString())
        for x in inline:
            file.write(_initializer_header(x))
            _write_content(file, x)
    return [path, data_path] if outside else [path]


def _nbytes(x: Value) -> int:
    return math.prod(x.type.static_shape) * x.dtype.itemsize


def _tensor(x: Value) -> onnx.TensorProto:
    return onnx.TensorProto(name=x.name, data_type=element_type(x.dtype), dims=x.type.static_shape)


def _reference(x: Value, location: str, offset: int) -> onnx.TensorProto:
    tensor = _tensor(x)
    tensor.data_location = tensor.EXTERNAL
    for key, value in (("location", location), ("offset", offset), ("length", _nbytes(x))):
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def _field(number: int, length: int) -> bytes:
    """What precedes `length` bytes of a protobuf field: its tag, and the length at seven bits a byte."""
    groups = [length >> shift & 0x7F for shift in range(0, max(length.bit_length(), 1), 7)]
    return bytes([number << 3 | 2, *(group | 0x80 for group in groups[:-1]), groups[-1]])


def _initializer_header(x: Value) -> bytes:
    tensor = _tensor(x).SerializeToString() + _field(onnx.TensorProto.RAW_DATA_FIELD_NUMBER, _nbytes(x))
    return _field(onnx.GraphProto.INITIALIZER_FIELD_NUMBER, len(tensor) + _nbytes(x)) + tensor


def _graph_length(body: onnx.GraphProto, inline: Iterable[Value]) -> int:
    return body.ByteSize() + sum(len(_initializer_header(x)) + _nbytes(x) for x in inline)


def _write_content(file: BinaryIO, x: Value) -> None:
    count = x.type.static_shape[0] if x.ndim else 1
    step = max(1, _CHUNK_BYTES * count // max(1, _nbytes(x)))
    for start in range(0, count if _nbytes(x) else 0, step):
        part = x.rows(slice(start, start + step))
        # Part of a transposed weight is first gathered as it lies, so that it is turned within the cache.
        file.write((part if part.flags.c_contiguous else np.ascontiguousarray(part.copy("K"))).data)
