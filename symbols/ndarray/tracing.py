"""The hooks through which a tracer follows what Python code does with arrays. `symbols.tracing` implements them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol, TypeVar

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from symbols.core.graph import Graph
    from symbols.dsl.functions import Call
    from symbols.ndarray.ndarray import Key, NDArray

A = TypeVar("A", bound="NDArray")
CONTROL_FLOW = "contrib.cond or contrib.while_loop, outside a hybridizable HybridBlock,"
"""How these two functions describe themselves to `Tracer.read`."""


class Tracer(Protocol):
    def created(self, array: NDArray) -> None:
        """Called for every new array."""

    def apply(self, call: Call[NDArray]) -> list[NDArray]:
        """Compute an operator's results."""

    def run_graph(self, graph: Graph, arrays: Mapping[str, NDArray]) -> list[NDArray]:
        """Compute the outputs of a whole graph, such as that of a hybridized block."""

    def shape(self, array: NDArray) -> tuple[int, ...]:
        """Return the value of `array.shape`."""

    def read(self, array: NDArray, how: str) -> None:
        """Called before the array's values are handed to Python."""

    def reshape(self, array: A, function: Callable[[A], A]) -> A:
        """Return a view of the array. `function` computes its contents with an operator."""

    def get_item(self, array: A, key: Key) -> A:
        """Return `array[key]`."""

    def set_item(self, array: NDArray, key: Key, value: ArrayLike) -> None:
        """Carry out `array[key] = value`."""


_active = ContextVar[Tracer | None]("tracer", default=None)
active_tracer = _active.get


@contextlib.contextmanager
def using_tracer(tracer: Tracer | None) -> Iterator[None]:
    """Activate a tracer in this thread, or suspend tracing with `None`."""
    token = _active.set(tracer)
    try:
        yield
    finally:
        _active.reset(token)
