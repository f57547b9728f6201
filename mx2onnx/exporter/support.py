"""Which operators can be exported, and what to tell someone whose graph has others."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterable

from mx2onnx.exporter.plugins import load_installed_plugins
from mx2onnx.ir import opsets
from mx2onnx.ir.registry import required_onnx_operators, translation_of
from symbols.core.errors import UnsupportedError, listing, suggestion
from symbols.core.graph import Graph, Node, Output
from symbols.core.registry import OPERATORS

_MOST_NAMED = 3


def get_operator_support(opset_version: int | None = None) -> list[str]:
    """The names of the MXNet operators, aliases included, that can be exported at an opset."""
    load_installed_plugins()
    opset = opsets.chosen(opset_version)
    return sorted(
        name
        for name, operator in OPERATORS.items()
        if translation_of(operator) and all(opsets.is_available(x, opset) for x in required_onnx_operators(operator))
    )


def unsupported_nodes(graph: Graph) -> dict[str, list[Node]]:
    """By operator: the nodes that inference needs, and that cannot be exported."""
    found = defaultdict(list)
    for node in graph.all_steps():
        if not _is_exportable(node):
            found[node.kind].append(node)
    return dict(found)


def supported_tensors(graph: Graph) -> list[Output]:
    """The results that depend on nothing unsupported."""
    blocked = set[Node]()
    for node in graph.steps:
        inside = any(unsupported_nodes(subgraph) for subgraph in node.subgraphs)
        if inside or not _is_exportable(node) or any(source.node in blocked for source in node.operands):
            blocked.add(node)
    return [output for node in graph.steps if node not in blocked for output in node.outputs]


def require_support(graph: Graph) -> None:
    """Refuse all that is unsupported at once, and say how to get round it."""
    unsupported = unsupported_nodes(graph)
    if not unsupported:
        return
    lines = ["these operators are not supported:"]
    for kind, nodes in unsupported.items():
        names = listing([node.name for node in nodes], _MOST_NAMED)
        remark = " (it has no translation)" if kind in OPERATORS else suggestion(kind, OPERATORS)
        lines.append(f"  {kind!r} at {names}{remark}")
    usable = set(supported_tensors(graph))
    if heads := [head for head in graph.heads if head in usable]:
        lines.append(f"The other outputs do not need them; to export those, add: {_flags(heads)}")
    elif feeds := [x for nodes in unsupported.values() for node in nodes for x in node.operands if x in usable]:
        feeds = [x for x in feeds if len(Graph([x]).input_names) > 1] or feeds  # a label has met no weight
        lines.append(f"To export the part before them, add: {_flags(feeds[: 4 * _MOST_NAMED])}")
    lines.append("To add an operator, write a plugin and give it with --plugin FILE.py (see docs/plugins.md).")
    raise UnsupportedError("\n".join(lines))


def _is_exportable(node: Node) -> bool:
    return node.is_supported and translation_of(OPERATORS[node.kind]) is not None


def _flags(outputs: Iterable[Output]) -> str:
    return " ".join(f"--output {shlex.quote(output.name)}" for output in dict.fromkeys(outputs))
