"""Which variables are weights, and the values that are computed from them ahead of the first call."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from symbols.core.dims import Array, Type
from symbols.core.graph import Graph, Node, Output, walk
from symbols.core.registry import Operator
from symbols.runtime.reference import compute

T = TypeVar("T")


def weight_names(graph: Graph) -> list[str]:
    """Return the variables whose values are used only as weights. ``bind`` does not say which these are."""

    def data_operands(node: Node) -> list[Output]:
        weights = node.weight_operands
        return [operand for position, operand in enumerate(node.value_operands) if position not in weights]

    used = {node.name for node in walk(graph.heads, lambda node: node.value_operands) if node.is_variable}
    used_as_data = {node.name for node in walk(graph.heads, data_operands) if node.is_variable}
    return sorted(used - used_as_data)


@dataclass
class PackedWeights:
    """One version of a graph's weights, and the packed forms of them that plans have needed so far."""

    arrays: Mapping[str, Array]
    packed: dict[Hashable, Any] = field(default_factory=dict)


def sized_operator(node: Node, types: Mapping[Output, Type]) -> Operator:
    """Return a node's operator, completed with any size that it leaves to inference."""
    return node.op.with_shape(types[Output(node)].static_shape) if node.op.needs_inferred_shape() else node.op


def placeholder(tensor: Type) -> Array:
    """Return an array that takes no memory, for an operand of which only the shape and type are read."""
    return np.broadcast_to(np.zeros((), tensor.dtype), tensor.static_shape)


class Constants:
    """The tensors that are the same on every call with given input shapes.

    Values are computed on demand, so the plan for a second input shape does not touch weights that are already packed.
    """

    def __init__(self, nodes: Iterable[Node], types: Mapping[Output, Type], weights: PackedWeights) -> None:
        self._types, self._weights = types, weights
        self._values: dict[Output, Array] = {}
        self._nodes: set[Node] = set()
        self._shape_independent: set[Node] = set()
        """The constants that are the same for all input shapes, unlike the result of ``zeros_like(data)``."""
        for node in nodes:
            if node.is_variable:
                if node.name in weights.arrays:
                    self._values[Output(node)] = weights.arrays[node.name]
                    self._nodes.add(node)
                    self._shape_independent.add(node)
            elif not node.op.contains_random() and all(operand in self for operand in node.value_operands):
                self._nodes.add(node)
                if not node.op.needs_inferred_shape() and self._are_shape_independent(node.operands):
                    self._shape_independent.add(node)

    def __contains__(self, tensor: Output) -> bool:
        return tensor.node in self._nodes

    def __getitem__(self, tensor: Output) -> Array:
        for node in walk([tensor], lambda node: () if Output(node) in self._values else node.value_operands):
            if Output(node) not in self._values:
                operands = [self._values[operand] for operand in node.value_operands]
                operands += [placeholder(self._types[operand]) for operand in node.operands[len(operands) :]]
                self._values.update(zip(node.outputs, compute(node, sized_operator(node, self._types), operands)))
        return self._values[tensor]

    def pack(self, key: Hashable, sources: Iterable[Output], make: Callable[[], T]) -> T:
        """Return ``make()``, which may depend only on ``key`` and on the values of ``sources``.

        The result is shared with the plans for other input shapes, unless one of the sources depends on the shapes.
        """
        sources = tuple(sources)
        if not self._are_shape_independent(sources):
            return make()
        if (key, sources) not in self._weights.packed:
            self._weights.packed[key, sources] = make()
        return self._weights.packed[key, sources]

    def _are_shape_independent(self, tensors: Iterable[Output]) -> bool:
        return all(tensor.node in self._shape_independent for tensor in tensors)
