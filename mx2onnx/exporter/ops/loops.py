"""A counted loop, for the translations that need one."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from symbols.core.dims import BOOL, INT64, Dim, Type


def for_loop(g: Builder, count: Dim | Value, step: Callable[..., Sequence[Value]], *states: Value) -> list[Value]:
    """Write `for i in range(count): states = step(i, *states)` as a `Loop`. Each state keeps its shape and type."""

    def types() -> list[Type]:
        return [Type(state.shape, state.dtype) for state in states]

    def body(index: Value, condition: Value, *current: Value) -> list[Value]:
        return [condition, *(g.shaped(new, old.shape) for new, old in zip(step(index, *current), states, strict=True))]

    graph = g.subgraph([Type((), INT64), Type((), BOOL), *types()], body)
    return g.node("Loop", count, True, *states, body=graph, outputs=types())
