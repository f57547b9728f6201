"""Keeps the packed weights, plans and workspaces of one graph from call to call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from symbols.core.dims import Array, DType, Type
from symbols.core.graph import Graph
from symbols.core.infer import infer
from symbols.runtime.kernels.simd.memory import BYTE, allocate
from symbols.runtime.reference import evaluate
from symbols.runtime.threads import setup_lock
from symbols.runtime.tuned.plan import Plan
from symbols.runtime.tuned.planner import Planner
from symbols.runtime.tuned.weights import PackedWeights, weight_names

MAX_PLANS = 32
"""How many input shapes an engine remembers. A plan holds only tables of offsets, and no weights or tensors."""

_Signature: TypeAlias = tuple[tuple[str, tuple[int, ...], DType], ...]
"""The name, shape and element type of each input that is not a weight."""


class _Plans(NamedTuple):
    weights_version: object
    lookup: Callable[[_Signature], Plan | None]


class Engine:
    """Runs one graph on inputs of any shape. Threads can share an engine."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.weight_names = weight_names(graph)
        """The variables whose values are read only when ``weights_version`` changes."""
        self._data_names = sorted(set(graph.input_names) - set(self.weight_names))
        self._plans: _Plans | None = None
        self._idle_workspaces: list[Array] = []

    @contextmanager
    def run(self, arrays: Mapping[str, Array], weights_version: object) -> Iterator[list[Array]]:
        """Compute the graph's outputs. They are read-only, and valid only inside the ``with`` block.

        Args:
            arrays: A value for each of the graph's inputs and weights, by name.
            weights_version: Any value that compares as equal for as long as the weights stay the same.
        """
        signature = tuple((name, arrays[name].shape, arrays[name].dtype) for name in self._data_names)
        plan = self._plans_for(arrays, weights_version).lookup(signature)
        if plan is None:
            yield evaluate(self._graph, arrays)
            return
        workspace = self._take_workspace(plan.workspace_size)
        yield plan.run(arrays, workspace)
        self._idle_workspaces.append(workspace)

    def _plans_for(self, arrays: Mapping[str, Array], weights_version: object) -> _Plans:
        plans = self._plans
        if plans is not None and plans.weights_version == weights_version:
            return plans
        with setup_lock:
            if self._plans is None or self._plans.weights_version != weights_version:
                weights = PackedWeights({name: arrays[name] for name in self.weight_names})
                make_plan = functools.partial(_make_plan, self._graph, weights)
                self._plans = _Plans(weights_version, functools.lru_cache(MAX_PLANS)(make_plan))
            return self._plans

    def _take_workspace(self, size: int) -> Array:
        try:
            workspace = self._idle_workspaces.pop()  # atomic, so no two threads get the same one
        except IndexError:
            return allocate([size], BYTE)
        return workspace if len(workspace) >= size else allocate([size], BYTE)


def _make_plan(graph: Graph, weights: PackedWeights, signature: _Signature) -> Plan | None:
    """Return ``None`` if a shape depends on the input values, because the workspace then has no fixed layout."""
    given = {name: Type(x.shape, x.dtype) for name, x in weights.arrays.items()}
    given |= {name: Type(shape, dtype) for name, shape, dtype in signature}
    with setup_lock:
        types = infer(graph, given)
        if all(types[output].is_static for node in graph.steps for output in node.outputs):
            return Planner(graph, types, weights).build()
    return None
