"""The ONNX graph while it is being made: plain objects, whose weights stay where the checkpoint mapped them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from mx2onnx.ir.operand import Operand
from symbols.core.dims import Array, Type

if TYPE_CHECKING:
    from mx2onnx.ir.builder import Builder


@dataclass(eq=False, repr=False)
class Value(Operand):
    """A tensor of the ONNX graph."""

    builder: Builder
    name: str
    type: Type
    const: Array | None = None
    """Its content, if that is known at export time."""
    producer: Node | None = None
    is_named: bool = False
    """Whether `name` comes from the MXNet graph, and so must stay as it is."""
    deferred: Callable[[slice], Array] | None = None
    """Gives some rows of a weight that is only worked out as it is written, so that it is never in memory whole."""

    def __repr__(self) -> str:
        return f"{self.name}: {self.type}"

    @property
    def is_initializer(self) -> bool:
        return self.const is not None or self.deferred is not None

    def rows(self, which: slice) -> Array:
        """Part of an initializer's content. A scalar counts as one row."""
        return self.deferred(which) if self.deferred else np.atleast_1d(np.asarray(self.const))[which]

    def _node(self, op_type: str, *operands: Any) -> Value:
        return self.builder.node(op_type, *operands)[0]


@dataclass(eq=False, repr=False)
class Node:
    op_type: str
    inputs: list[Value | None]
    attributes: dict[str, Any]
    outputs: list[Value] = field(default_factory=list)

    @property
    def subgraphs(self) -> list[Graph]:
        return [each for each in self.attributes.values() if isinstance(each, Graph)]

    def reads(self) -> Iterator[Value]:
        """Its inputs, and whatever its subgraphs read."""
        yield from (each for each in self.inputs if each is not None)
        for graph in self.subgraphs:
            yield from graph.reads()


@dataclass(eq=False, repr=False)
class Graph:
    inputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)

    def reads(self) -> Iterator[Value]:
        """Every use of a value, in subgraphs and as an output too."""
        for node in self.nodes:
            yield from node.reads()
        yield from self.outputs

    def all_graphs(self) -> Iterator[Graph]:
        yield self
        for node in self.nodes:
            for graph in node.subgraphs:
                yield from graph.all_graphs()

    def initializers(self) -> list[Value]:
        return [value for value in dict.fromkeys(self.reads()) if value.is_initializer]
