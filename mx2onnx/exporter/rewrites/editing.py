"""Helpers for writing rewrites. A graph is never changed in place, since it may be the user's own symbol."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from mx2onnx.exporter.source import PythonCode, Source
from symbols.core import attrs
from symbols.core.dims import Array
from symbols.core.graph import POSITION, Graph, Node, Output
from symbols.runtime.reference import evaluate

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
    if not replacements:
        return source
    variables = [node for node in source.graph.variables if node.name in replacements]
    graph = replace_tensors(source.graph, {Output(node): replacements[node.name] for node in variables})
    code = source.code
    if code is None or code.graph is not source.graph:
        return replace(source, graph=graph)

    def run(arrays: Mapping[str, Array]) -> Sequence[Array | None]:
        """Give the model's Python code the inputs that it was written for."""
        # The whole graph is evaluated, since the size of zeros can follow from how they are used.
        results = evaluate(Graph([*replacements.values(), *graph.heads]), {**source.saved, **arrays})
        return code.run({**arrays, **dict(zip(replacements, results))})

    return replace(source, graph=graph, code=PythonCode(graph, run))


def replace_outputs(source: Source, graph: Graph, equivalents: Sequence[Output] | None = None) -> Source:
    """Continue with a graph that has other outputs. `equivalents` are old tensors that have the same values."""
    old_heads, code = source.graph.heads, source.code
    positions = [old_heads.index(x) if x in old_heads else None for x in equivalents or graph.heads]
    if code is None or code.graph is not source.graph or set(positions) == {None}:
        return replace(source, graph=graph)
    if not set(source.data_names) <= set(graph.input_names):  # the code would need an input that is gone
        return replace(source, graph=graph)

    def run(arrays: Mapping[str, Array]) -> Sequence[Array | None]:
        """Pick from what the model's Python code returns."""
        results = code.run(arrays)
        return [None if position is None else results[position] for position in positions]

    return replace(source, graph=graph, code=PythonCode(graph, run))


def announce(source: Source, change: str) -> Source:
    """Tell the user about a change, now and in the report."""
    logger.info("%s", change)
    return replace(source, changes=(*source.changes, change))
