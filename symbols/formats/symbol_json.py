"""The symbol JSON format. docs/formats.md describes it."""

from __future__ import annotations

import graphlib
import itertools
import json
from pathlib import Path
from typing import Any, TypeVar

from symbols.core import attrs, limits
from symbols.core.errors import FileError, GraphError, located, require
from symbols.core.graph import Graph, Node, Output
from symbols.formats import legacy
from symbols.formats.atomic import PathLike, file_errors
from symbols.formats.kinds import HEAD_BYTES, Kind, kind_of

T = TypeVar("T")

_WRITTEN_VERSION = 10901


def read_graph(path: PathLike, name: PathLike | None = None) -> Graph:
    """Messages call the file `name`, if that is given."""
    document = read_json(path, name, "a symbol file")
    with located(name or path):
        return _GraphReader(document).graph(document)


def parse_graph(text: str | bytes) -> Graph:
    document = _parse_json(text)
    return _GraphReader(document).graph(document)


def read_json(path: PathLike, name: PathLike | None, wanted: str) -> Any:
    with file_errors(name or path), Path(path).open("rb") as file, located(name or path):
        head = file.read(HEAD_BYTES)
        if kind_of(head) is not Kind.JSON:
            raise kind_of(head).refusal(wanted)
        if Path(path).stat().st_size > limits.JSON_BYTES:
            raise FileError(f"it is larger than the limit of {limits.JSON_BYTES >> 20} MiB for JSON")
        return _parse_json(head + file.read())


def _parse_json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise FileError("its JSON is nested too deeply") from None
    except UnicodeDecodeError as error:
        raise FileError(f"byte {error.start:,} is not valid {error.encoding}; save the file as UTF-8") from None
    except ValueError as error:
        raise FileError(f"it is not valid JSON, and may be cut short ({error}); copy or download it again") from None


class _GraphReader:
    """Makes the graph of one file, and its subgraphs."""

    def __init__(self, document: Any) -> None:
        if not isinstance(document, dict) or "nodes" not in document:
            raise FileError("not a symbol file: its JSON has no list of 'nodes'")
        # Each of these is a pair of a type's name and a value.
        flags = _field(document, "attrs", dict, {})
        numbers = {key: pair[-1] for key, pair in flags.items() if isinstance(pair, list) and pair}
        self.version = _field(numbers, "mxnet_version", int, legacy.UNVERSIONED)
        self.numpy_shapes = bool(numbers.get("is_np_shape"))
        self.node_count = 0

    def graph(self, document: Any, depth: int = 0) -> Graph:
        records = _field(document, "nodes", list)
        self.node_count += len(records)
        require(self.node_count <= limits.NODES, f"it has more than the limit of {limits.NODES:,} nodes")
        require(depth <= limits.NESTING, f"subgraphs are nested deeper than the limit of {limits.NESTING}")
        nodes = [self._node(position, record, depth) for position, record in enumerate(records)]
        for node, record in zip(nodes, records):
            with located(node):
                node.inputs = [_output(nodes, entry) for entry in _field(record, "inputs", list, [])]
                require(not (node.is_variable and node.inputs), "a variable cannot have inputs")
            legacy.upgrade(node, self.version)
        _refuse_cycles(nodes)
        with located("'heads'"):
            graph = Graph(_output(nodes, entry) for entry in _field(document, "heads", list))
            require(graph.heads, "the graph has no output")
        if depth:
            _tell_variables_apart(graph)
        return graph

    def _node(self, position: int, record: Any, depth: int) -> Node:
        with located(f"node {position}"):
            name, op_name = _field(record, "name", str), _field(record, "op", str)
            name = name.encode(errors="replace").decode()  # JSON can spell half a character, and ONNX cannot
            groups = {
                group: {key: attrs.to_text(value) for key, value in _field(record, group, dict, {}).items()}
                for group in ("param", "attr", "attrs")
                if group in record
            }
            subgraphs = [self.graph(each, depth + 1) for each in _field(record, "subgraphs", list, [])]
        return Node(name, op_name, legacy.merge_attributes(groups, op_name == "null"), (), subgraphs, self.numpy_shapes)


def _field(record: Any, key: str, kind: type[T], default: T | None = None) -> T:
    value = record.get(key) if isinstance(record, dict) else None
    value = default if value is None else value
    if not isinstance(value, kind):
        raise GraphError(f"{key!r} is missing, or is not of type {kind.__name__}")
    return value


def _output(nodes: list[Node], entry: Any) -> Output:
    match entry:
        case [int(position), int(slot), *_]:
            require(0 <= position < len(nodes), f"dangling reference to node {position}; there are {len(nodes)}")
            node = nodes[position]
            if not 0 <= slot < (1 if node.is_variable else limits.OUTPUTS):
                raise GraphError(f"dangling reference to output {slot} of {node}")
            node.slots_used = max(node.slots_used, slot + 1)
            return Output(node, int(slot))
    raise GraphError("a reference to a node is not of the form [node, output]")


def _refuse_cycles(nodes: list[Node]) -> None:
    try:
        graphlib.TopologicalSorter({node: [source.node for source in node.inputs] for node in nodes}).prepare()
    except graphlib.CycleError as error:
        raise GraphError(f"the graph has a cycle: {error.args[1][0]} depends on its own result") from None


def _tell_variables_apart(graph: Graph) -> None:
    """A subgraph takes its inputs by position, so there two variables of one name are two inputs."""
    taken: set[str] = set()
    for position, node in enumerate(graph.variables):
        while node.name in taken:
            node.name += f"_{position}"
        taken.add(node.name)


def format_graph(graph: Graph) -> str:
    flags = {"mxnet_version": ["int", _WRITTEN_VERSION]}
    if any(node.numpy_shapes for node in graph.nodes):
        flags["is_np_shape"] = ["int", 1]
    return json.dumps({**_document(graph), "attrs": flags}, indent=2, ensure_ascii=False)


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
