"""Keeps the packed weights, plans and workspaces of one graph from call to call."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias

from symbols.core.dims import Array, DType, Type
from symbols.core.graph import Graph
from symbols.core.infer import infer
from symbols.runtime.kernels.simd.memory import BYTE, allocate
from symbols.runtime.reference import evaluate
from symbols.runtime.threads import setup_lock
from symbols.runtime.tuned.plan import Plan
from symbols.runtime.tuned.planner import Planner
from symbols.runtime.tuned.weights import PackedWeights

MAX_PLANS = 32
"""How many input shapes an engine remembers. A plan holds only tables of offsets, and no weights or tensors."""

_Signature: TypeAlias = tuple[tuple[str, tuple[int, ...], DType], ...]
"""The name, shape and element type of each input that is not a weight."""


class Engine:
    """Runs one graph on inputs of any shape. Threads can share an engine.

    Args:
        graph: The graph.
        weights: A value for each of ``weight_names(graph)``. If one of them changes, make a new engine.
    """

    def __init__(self, graph: Graph, weights: Mapping[str, Array]) -> None:
        self._graph, self._weights = graph, weights
        self.data_names = sorted(set(graph.input_names) - weights.keys())
        self._plan_for = functools.lru_cache(MAX_PLANS)(functools.partial(_make_plan, graph, PackedWeights(weights)))
        self._idle_workspaces: list[Array] = []

    @contextmanager
    def run(self, data: Mapping[str, Array]) -> Iterator[list[Array]]:
        """Compute the outputs from a value for each of ``data_names``.

        The outputs are read-only, and valid only inside the ``with`` block.
        """
        plan = self._plan_for(tuple((name, data[name].shape, data[name].dtype) for name in self.data_names))
        if plan is None:
            yield evaluate(self._graph, {**self._weights, **data})
            return
        workspace = self._take_workspace(plan.workspace_size)
        yield plan.run(data, workspace)
        self._idle_workspaces.append(workspace)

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
