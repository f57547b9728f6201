"""The ONNX graph while it is being made: plain objects, whose weights stay where the checkpoint mapped them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from symbols.dims import Array, DType, Shape, Type

if TYPE_CHECKING:
    from mx2onnx.builder import Builder


def _binary(op_type: str, reflected: bool = False) -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        return self.builder.node(op_type, *((other, self) if reflected else (self, other)))[0]

    return method


@dataclass(eq=False, repr=False)
class Value:
    """A tensor. Arithmetic on it writes ONNX nodes, with ONNX's meaning: `/` and `//` truncate integers alike."""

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

    __array_ufunc__ = None  # makes `array + value` come here

    def __repr__(self) -> str:
        return f"{self.name}: {self.type}"

    def __bool__(self) -> bool:
        raise TypeError("a Value has no truth at export time; use `is None`, or Where")

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def ndim(self) -> int:
        return self.type.ndim

    @property
    def is_initializer(self) -> bool:
        return self.const is not None or self.deferred is not None

    def rows(self, which: slice) -> Array:
        """Part of an initializer's content. A scalar counts as one row."""
        return self.deferred(which) if self.deferred else np.atleast_1d(np.asarray(self.const))[which]

    __add__, __radd__ = _binary("Add"), _binary("Add", True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", True)
    __floordiv__, __rfloordiv__ = _binary("Div"), _binary("Div", True)
    __mod__, __rmod__ = _binary("Mod"), _binary("Mod", True)
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __and__, __or__ = _binary("And"), _binary("Or")

    def __neg__(self) -> Value:
        return self.builder.node("Neg", self)[0]

    def __invert__(self) -> Value:
        return self.builder.node("Not", self)[0]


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
