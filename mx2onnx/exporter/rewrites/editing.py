"""Helpers for writing rewrites. A graph is never changed in place, since it may be the user's own symbol."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from mx2onnx.exporter.source import Source
from symbols.core import attrs
from symbols.core.graph import POSITION, Graph, Node, Output

logger = logging.getLogger(__name__)


def call(operator: str, name: str, *inputs: Output, **attributes: object) -> Output:
    """Create a node of an MXNet operator, and return its first output."""
    return Output(Node(name, operator, {key: attrs.to_text(value) for key, value in attributes.items()}, inputs))


def variable(source: Source, name: str) -> Output:
    return next(Output(node) for node in source.graph.variables if node.name == name)


def new_input(source: Source, old_name: str, name: str) -> Output:
    """A variable that takes the place of an input, without the shape and type that the old one declares."""
    old = variable(source, old_name).node
    return Output(Node(name, attrs={POSITION: old.attrs[POSITION]} if POSITION in old.attrs else {}))


def downstream(graph: Graph, names: Collection[str]) -> set[Node]:
    """The nodes whose results depend on the named inputs."""
    found = {node for node in graph.variables if node.name in names}
    for node in graph.steps:
        if any(x.node in found for x in node.operands):
            found.add(node)
    return {node for node in found if not node.is_variable}


def map_nodes(graph: Graph, edit: Callable[[Node], Node]) -> Graph:
    """Return the graph with `edit` applied to a copy of each node, including those of subgraphs."""
    copies: dict[Node, Node] = {}
    for node in graph.nodes:
        inputs = [Output(copies[x.node], x.slot) for x in node.inputs]
        copies[node] = edit(replace(node, inputs=inputs, subgraphs=[map_nodes(body, edit) for body in node.subgraphs]))
    return Graph(Output(copies[head.node], head.slot) for head in graph.heads)


def replace_tensors(graph: Graph, replacements: Mapping[Output, Output]) -> Graph:
    """Return the graph with every use of some tensors redirected to others."""
    copies: dict[Node, Node] = {}

    def redirect(tensor: Output) -> Output:
        node, slot = replacements.get(tensor, tensor)
        return Output(copies.get(node, node), slot)

    for node in graph.nodes:
        inputs = [redirect(x) for x in node.inputs]
        if inputs != list(node.inputs):
            copies[node] = replace(node, inputs=inputs)
    return Graph(map(redirect, graph.heads))


def replace_inputs(source: Source, replacements: Mapping[str, Output]) -> Source:
    """Compute some of the model's inputs from other tensors."""
    variables = [node for node in source.graph.variables if node.name in replacements]
    graph = replace_tensors(source.graph, {Output(node): replacements[node.name] for node in variables})
    return replace(source, graph=graph)


def replace_outputs(source: Source, graph: Graph) -> Source:
    """Continue with a graph that has other outputs."""
    return replace(source, graph=graph)


def announce(source: Source, change: str) -> Source:
    """Tell the user about a change, now and in the report."""
    logger.info("%s", change)
    return replace(source, changes=(*source.changes, change))
