"""Graphs: `mx.sym`."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from symbols.engine import evaluate
from symbols.graph import Graph
from symbols.io.atomic import PathLike
from symbols.io.symbol_json import parse_graph, read_graph
from symbols.ndarray import NDArray


class Symbol:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __getitem__(self, name: str) -> Symbol:
        return Symbol(Graph([next(head for head in self._graph.heads if head.name == name)]))

    def get_internals(self) -> Symbol:
        return Symbol(Graph(output for node in self._graph.nodes for output in node.outputs))

    def list_inputs(self) -> list[str]:
        return [node.name for node in self._graph.variables]

    def eval(self, ctx: object = None, **arrays: NDArray) -> list[NDArray]:
        return list(map(NDArray, evaluate(self._graph, {name: np.asarray(x) for name, x in arrays.items()})))


def graph_of(symbol: Symbol) -> Graph:
    return symbol._graph


def Group(symbols: Iterable[Symbol]) -> Symbol:
    return Symbol(Graph(head for each in symbols for head in graph_of(each).heads))


def load(fname: PathLike) -> Symbol:
    return Symbol(read_graph(fname))


def load_json(json_str: str) -> Symbol:
    return Symbol(parse_graph(json_str))
