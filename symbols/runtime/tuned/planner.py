"""Builds a plan: walks the graph, offers each node to its rule, and decides where each tensor is stored."""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from symbols.core.dims import FLOAT32, Array, DType, Type
from symbols.core.errors import located
from symbols.core.graph import Graph, Node, Output, walk
from symbols.core.registry import Operator
from symbols.runtime.kernels.simd import copying
from symbols.runtime.kernels.simd.jobs import Job, JobList
from symbols.runtime.kernels.simd.memory import padded_copy
from symbols.runtime.reference import compute
from symbols.runtime.tuned.dispatch import find_rule, may_return_views
from symbols.runtime.tuned.plan import Plan, PythonStep
from symbols.runtime.tuned.weights import Constants, PackedWeights, placeholder, sized_operator
from symbols.runtime.tuned.workspace import Allocator, in_memory_order, is_channels_last


class Planner:
    """Call ``build`` once. The other public methods are for rules."""

    def __init__(self, graph: Graph, types: Mapping[Output, Type], weights: PackedWeights) -> None:
        self._heads = graph.heads
        self._nodes = walk(graph.heads, lambda node: node.value_operands)
        self.types = types
        self.constants = Constants(self._nodes, types, weights)
        self.arrays: dict[Output, Array] = {}
        """The arrays of the tensors that have been planned so far and are not constant."""
        self._allocator = Allocator()
        self._temporaries: list[Array] = []
        self._steps: list[Job | functools.partial[object]] = []
        self._fused: set[Node] = set()
        self._readers = defaultdict[Output, list[Node | None]](list)
        for node in self._nodes:
            for operand in node.value_operands:
                self._readers[operand].append(node)
        for head in graph.heads:
            self._readers[head].append(None)  # the caller, which reads it after the last step

    def build(self) -> Plan:
        nodes = [node for node in self._nodes if Output(node) not in self.constants]
        # All inputs are written before the first step, so they are allocated first. Variables may share a name.
        inputs: dict[str, Array] = {}
        for tensor in (Output(node) for node in nodes if node.is_variable):
            if tensor.name not in inputs:
                inputs[tensor.name] = self._allocator.take(self.shape(tensor), self.types[tensor].dtype)
            self._assign(tensor, inputs[tensor.name])
        for node in nodes:
            if not node.is_variable and node not in self._fused:
                self._add_node(node)

        size, locate = self._allocator.finish(), self._allocator.locate
        steps: list[Callable[[Array], None]] = []
        for _, group in itertools.groupby(self._steps, type):
            alike = list(group)
            if jobs := [each for each in alike if isinstance(each, Job)]:
                steps.append(JobList(jobs, self._allocator.offset))
            steps += [
                PythonStep(each.func, list(map(locate, each.args))) for each in alike if not isinstance(each, Job)
            ]
        outputs = [locate(self.value(head)) for head in self._heads]
        return Plan({name: locate(array) for name, array in inputs.items()}, steps, outputs, size)

    def shape(self, tensor: Output) -> tuple[int, ...]:
        return self.types[tensor].static_shape

    def add(self, *jobs: Job) -> None:
        self._steps += jobs

    def add_call(self, function: Callable[..., object], *arrays: Array) -> None:
        """Add a step that calls a Python function on some arrays."""
        self._steps.append(functools.partial(function, *arrays))

    def copy(self, target: Array, source: Array, scale: float = 1) -> None:
        self.add(copying.copy(target, source, scale))

    def value(self, tensor: Output) -> Array:
        """Return an operand for use with NumPy."""
        if tensor in self.arrays:
            return self.arrays[tensor]
        return self.constants.pack("value", [tensor], lambda: self.constants[tensor])

    def read(self, tensor: Output) -> Array:
        """Return a float32 operand for use with kernels, with whatever strides it has."""
        if tensor in self.arrays:
            return self.arrays[tensor]
        return self.constants.pack("padded", [tensor], lambda: padded_copy(self.constants[tensor]))

    def contiguous(self, tensor: Output, channels_last: bool = False) -> Array:
        """Return a float32 operand that is contiguous in the given layout, adding a copy if necessary."""
        source = in_memory_order(self.read(tensor), channels_last)
        if source.flags.c_contiguous:
            return source
        target = self.temporary(source.shape)
        self.copy(target, source)
        return target

    def temporary(self, shape: Sequence[int], dtype: DType = FLOAT32, channels_last: bool = False) -> Array:
        """Return an array that is free again after the current node. Its initial contents are arbitrary."""
        self._temporaries.append(self._allocator.take(shape, dtype, channels_last))
        return self._temporaries[-1]

    def allocate(self, tensor: Output, channels_last: bool = False, over: Array | None = None) -> Array:
        """Allocate a result, and return its contiguous view.

        ``over`` is an operand in the same layout that the result may overwrite, if nothing else reads its memory.
        """
        if over is not None and self._allocator.has_one_user(over):
            array = np.moveaxis(over, -1, 1) if channels_last else over
        else:
            array = self.temporary(self.shape(tensor), self.types[tensor].dtype, channels_last)
        self._assign(tensor, array)
        return in_memory_order(array, channels_last)

    def has_channels_last(self, tensor: Output) -> bool:
        return tensor in self.arrays and is_channels_last(self.arrays[tensor])

    def suits_kernels(self, node: Node) -> bool:
        """Return whether a node's inputs and outputs are float32 and not empty, and its weights are constant."""
        typed = [each for name, each in zip(node.op.input_names(), node.operands) if name not in node.op.any_dtype]
        return (
            all(self.types[each].dtype == FLOAT32 for each in (*(typed or node.operands), *node.outputs))
            and all(math.prod(self.shape(each)) for each in (*node.operands, *node.outputs))
            and all(each in self.constants for each in node.weight_operands.values())
        )

    def only_reader(self, tensor: Output) -> Node | None:
        """Return the node that reads a tensor, if there is exactly one and the tensor is not an output."""
        readers = self._readers[tensor]
        return readers[0] if len(readers) == 1 else None

    def fuse(self, node: Node) -> None:
        """Record that the current node's steps also do the work of a later node."""
        self._fused.add(node)
        self._temporaries += self._planned_operands(node)

    def _assign(self, tensor: Output, array: Array) -> None:
        self.arrays[tensor] = array
        self._allocator.add_users(array, len(self._readers[tensor]))

    def _planned_operands(self, node: Node) -> list[Array]:
        return [self.arrays[operand] for operand in node.value_operands if operand in self.arrays]

    def _operands(self, node: Node) -> list[Array]:
        values = [self.value(operand) for operand in node.value_operands]
        return values + [placeholder(self.types[operand]) for operand in node.operands[len(values) :]]

    def _add_node(self, node: Node) -> None:
        op = sized_operator(node, self.types)
        if not self._try_rule(node, op) and not self._try_views(node, op):
            self._add_reference_call(node, op)
        for array in self._temporaries + self._planned_operands(node):
            self._allocator.add_users(array, -1)
        self._temporaries.clear()

    def _try_rule(self, node: Node, op: Operator) -> bool:
        rule = find_rule(op)
        return rule is not None and self.suits_kernels(node) and rule(self, node, op, *op.spread(node.operands))

    def _try_views(self, node: Node, op: Operator) -> bool:
        if not may_return_views(op):
            return False
        operands = self._operands(node)
        views = compute(node, op, operands)
        if any(view.base is not operands[0].base for view in views):
            return False
        for output, view in zip(node.outputs, views):
            self._assign(output, view)
        return True

    def _add_reference_call(self, node: Node, op: Operator) -> None:
        operands = self._operands(node)
        for output in node.outputs:
            # NumPy keeps the layout of its operands, and the next convolution will want that layout too.
            keeps_layout = any(x.ndim == len(self.shape(output)) and is_channels_last(x) for x in operands)
            self.allocate(output, channels_last=keeps_layout and not may_return_views(op))
        self.add_call(_reference_call(node, op), *operands, *(self.arrays[output] for output in node.outputs))


def _reference_call(node: Node, op: Operator) -> Callable[..., None]:
    """Return a function of a node's operands and outputs. It skips the checks that inference has already made."""
    count = len(node.operands)
    positions = op.spread(range(count))

    def call(*arrays: Array) -> None:
        with located(node):
            results = op.run(*(None if position is None else arrays[position] for position in positions))
        listed = results if isinstance(results, Sequence) else [results]
        for target, result in zip(arrays[count:], listed, strict=True):
            np.copyto(target, result, "unsafe")

    return call
