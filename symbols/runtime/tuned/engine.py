"""Keeps a plan for as long as the weights and the shapes stay the same."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from symbols.core.dims import Array
from symbols.core.graph import Graph
from symbols.core.infer import infer
from symbols.ndarray.ndarray import NDArray, type_of, version_of
from symbols.runtime.reference import evaluate
from symbols.runtime.tuned.plan import Plan
from symbols.runtime.tuned.roles import data_names


class Engine:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._data_names = data_names(graph)
        self._weight_names = [name for name in graph.input_names if name not in self._data_names]
        self._plan: Plan | None = None
        self._premises: list[object] | None = None
        self._weights: list[NDArray] = []
        """Those that the premises name by `id`, held so that no other array can take one over."""

    def run(self, arrays: Mapping[str, NDArray]) -> list[Array]:
        """Compute the heads from arrays for all `input_names`. The results are only to be read, until the next run."""
        data = {name: np.asarray(arrays[name]) for name in self._data_names}
        weights = [arrays[name] for name in self._weight_names]
        premises: list[object] = [(x.shape, x.dtype) for x in data.values()]
        premises += [(id(x), version_of(x)) for x in weights]
        if premises != self._premises:
            self._premises = self._plan = None  # the old plan's memory goes first, and a failure leaves no plan
            self._plan = self._make_plan(arrays)
            self._premises, self._weights = premises, weights
        if self._plan:
            return self._plan.run(data)
        return evaluate(self._graph, {name: np.asarray(x) for name, x in arrays.items()})

    def _make_plan(self, arrays: Mapping[str, NDArray]) -> Plan | None:
        """None if a shape depends on values, since then nothing can be laid out in advance."""
        types = infer(self._graph, {name: type_of(x) for name, x in arrays.items()})
        if not all(types[output].is_static for node in self._graph.steps for output in node.outputs):
            return None
        return Plan(self._graph, types, {name: np.asarray(arrays[name]) for name in self._weight_names})
