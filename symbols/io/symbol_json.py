"""The symbol JSON format. docs/formats.md describes it."""

from __future__ import annotations

import itertools
import json
from pathlib import Path
from typing import Any

from symbols.errors import located
from symbols.graph import Graph, Node, Output
from symbols.io.atomic import PathLike, file_errors

_WRITTEN_VERSION = 10901


def read_graph(path: PathLike) -> Graph:
    with file_errors(path), located(path):
        return parse_graph(Path(path).read_bytes())


def parse_graph(text: str | bytes) -> Graph:
    document = json.loads(text)
    return _graph(document, "is_np_shape" in document.get("attrs", {}))


def _graph(document: dict[str, Any], numpy_shapes: bool) -> Graph:
    nodes: list[Node] = []

    def output(entry: list[int]) -> Output:
        node = nodes[entry[0]]
        node.slots_used = max(node.slots_used, entry[1] + 1)
        return Output(node, entry[1])

    for record in document["nodes"]:
        attrs = {**record.get("attr", {}), **record.get("param", {}), **record.get("attrs", {})}
        subgraphs = [_graph(each, numpy_shapes) for each in record.get("subgraphs", ())]
        inputs = [output(entry) for entry in record["inputs"]]
        nodes.append(Node(record["name"], record["op"], attrs, inputs, subgraphs, numpy_shapes))
    return Graph(map(output, document["heads"]))


def format_graph(graph: Graph) -> str:
    attrs = {"mxnet_version": ["int", _WRITTEN_VERSION]}
    if any(node.numpy_shapes for node in graph.nodes):
        attrs["is_np_shape"] = ["int", 1]
    return json.dumps({**_document(graph), "attrs": attrs}, indent=2, ensure_ascii=False)


def _document(graph: Graph) -> dict[str, Any]:
    index = {node: position for position, node in enumerate(graph.nodes)}

    def record(node: Node) -> dict[str, Any]:
        optional = {"attrs": node.attrs, "subgraphs": [_document(each) for each in node.subgraphs]}
        inputs = [[index[source.node], source.slot, 0] for source in node.inputs]
        return {"op": node.op_name, "name": node.name, "inputs": inputs} | {k: v for k, v in optional.items() if v}

    return {
        "nodes": [record(node) for node in graph.nodes],
        "arg_nodes": [index[node] for node in graph.variables],
        "node_row_ptr": [0, *itertools.accumulate(len(node.output_names) for node in graph.nodes)],
        "heads": [[index[head.node], head.slot, 0] for head in graph.heads],
    }
