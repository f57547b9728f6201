"""A graph turned into a flat list of actions on arrays that stay where they are."""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from symbols.core.dims import FLOAT32, Array, DType, Type
from symbols.core.errors import located
from symbols.core.graph import Graph, Node, Output, walk
from symbols.core.registry import Operator
from symbols.runtime.kernels.simd import copying
from symbols.runtime.kernels.simd.jobs import Batch, Job
from symbols.runtime.kernels.simd.memory import allocate, stored
from symbols.runtime.reference import compute
from symbols.runtime.tuned.buffers import Pool, is_channels_last, physical

Rule: TypeAlias = Callable[..., bool]
_RULES: dict[str, Rule] = {}

# Whether these give a view depends on shapes and strides, never on values, so it can be tried once and for all.
_VIEWS = frozenset(
    {"Reshape", "Flatten", "reshape_like", "expand_dims", "squeeze", "transpose", "SwapAxis"}
    | {"slice", "slice_axis", "slice_like", "SliceChannel", "_split_v2", "Dropout", "_copy", "BlockGrad"}
    | {"_np_reshape", "_npx_reshape", "_np_squeeze"}
)


def rule(*names: str) -> Callable[[Rule], Rule]:
    """Enter `f(plan, node, op, *operands)` as the tuned way to run some operators.

    It is asked only about nodes that take and give float32, with no empty tensor, and whose weights are constant. It
    either places the node's outputs and returns true, or returns false having left the plan alone.
    """

    def enter(function: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, function))
        return function

    return enter


class Plan:
    def __init__(self, graph: Graph, types: Mapping[Output, Type], weights: Mapping[str, Array]) -> None:
        self.types = types
        self.constants: dict[Output, Array] = {}
        self.arrays: dict[Output, Array] = {}
        """Where each tensor that varies will be. While planning they hold nothing of meaning."""
        self._pool = Pool()
        self._scratch: list[Array] = []
        self._pending: list[Job | Callable[[], object]] = []
        self._inputs: dict[str, Array] = {}
        self._absorbed: set[Node] = set()
        self._readers = defaultdict[Output, list[Node | None]](list)

        nodes = walk(graph.heads, lambda node: node.value_operands)
        for node in nodes:
            for operand in node.value_operands:
                self._readers[operand].append(node)
        for head in graph.heads:
            self._readers[head].append(None)  # the caller, who never lets go
        # Constants come first, since a layer looks ahead at those of the nodes that it absorbs.
        for node in [node for node in nodes if not self._fold(node, weights)]:
            if node.is_variable:
                self._add_input(node)
            elif node not in self._absorbed:
                self._add_step(node)

        self._results = [self.value(head) for head in graph.heads]
        self._actions: list[Callable[[], object]] = []
        for is_job, group in itertools.groupby(self._pending, lambda action: isinstance(action, Job)):
            actions: list[Any] = list(group)
            self._actions += [Batch(actions)] if is_job else actions
        self.constants.clear()

    def run(self, arrays: Mapping[str, Array]) -> list[Array]:
        for name, array in self._inputs.items():
            array[...] = arrays[name]
        with np.errstate(all="ignore"):
            for action in self._actions:
                action()
        return self._results

    # What rules use.

    def shape(self, tensor: Output) -> tuple[int, ...]:
        return self.types[tensor].static_shape

    def add(self, *actions: Job | Callable[[], object]) -> None:
        self._pending += actions

    def value(self, tensor: Output) -> Array:
        """An operand as NumPy can take it."""
        return self.arrays[tensor] if tensor in self.arrays else self.constants[tensor]

    def read(self, tensor: Output) -> Array:
        """A float32 operand as kernels can take it, with whatever strides it has."""
        return self.arrays[tensor] if tensor in self.arrays else stored(self.constants[tensor])

    def copy(self, target: Array, source: Array, scale: float = 1) -> None:
        self.add(copying.copy(target, source, scale))

    def scratch(self, shape: Sequence[int], channels_last: bool = False, dtype: DType = FLOAT32) -> Array:
        """An array that lasts until the end of the node."""
        self._scratch.append(self._pool.take(shape, dtype, channels_last))
        return self._scratch[-1]

    def place(self, tensor: Output, channels_last: bool = False) -> Array:
        """Give a result its memory, and return the contiguous view of it."""
        array = self.scratch(self.shape(tensor), channels_last, self.types[tensor].dtype)
        self._keep(tensor, array)
        return physical(array, channels_last)

    def dense(self, tensor: Output, channels_last: bool = False) -> Array:
        """A float32 operand, contiguous in that layout, after a copy if need be."""
        source = physical(self.read(tensor), channels_last)
        if source.flags.c_contiguous:
            return source
        target = self.scratch(source.shape)
        self.copy(target, source)
        return target

    def sole_reader(self, tensor: Output) -> Node | None:
        readers = self._readers[tensor]
        return readers[0] if len(readers) == 1 else None

    def absorb(self, node: Node) -> None:
        """Note that the current step does the work of a later node too."""
        self._absorbed.add(node)
        self._scratch += [self.arrays[operand] for operand in node.value_operands if operand in self.arrays]

    # The walk.

    def _keep(self, tensor: Output, array: Array) -> None:
        self.arrays[tensor] = array
        self._pool.claim(array, len(self._readers[tensor]))

    def _operands(self, node: Node) -> list[Array]:
        """With a stand-in that takes no memory for each operand of which only the shape matters."""
        values = [self.value(operand) for operand in node.value_operands]
        unread = [self.types[operand] for operand in node.operands[len(values) :]]
        return values + [np.broadcast_to(np.zeros((), each.dtype), each.static_shape) for each in unread]

    def _operator(self, node: Node) -> Operator:
        return node.op.sized(self.shape(Output(node))) if node.op.is_open() else node.op

    def _fold(self, node: Node, weights: Mapping[str, Array]) -> bool:
        if node.is_variable:
            if node.name in weights:
                self.constants[Output(node)] = weights[node.name]
        elif not node.op.samples() and all(operand in self.constants for operand in node.value_operands):
            self.constants.update(zip(node.outputs, compute(node, self._operator(node), self._operands(node))))
        return Output(node) in self.constants

    def _add_input(self, node: Node) -> None:
        # Inputs are all written before the first step, so none may take over memory from a step.
        if node.name not in self._inputs:
            each = self.types[Output(node)]
            self._inputs[node.name] = allocate(each.static_shape, each.dtype)
        self.arrays[Output(node)] = self._inputs[node.name]

    def _add_step(self, node: Node) -> None:
        op = self._operator(node)
        is_tuned = self._suits_a_rule(node) and _RULES[op.name](self, node, op, *op.spread(node.operands))
        if not is_tuned and not self._add_view(node, op):
            self._add_plain(node, op)
        for array in self._scratch + [self.arrays[each] for each in node.value_operands if each in self.arrays]:
            self._pool.claim(array, -1)
        self._scratch.clear()

    def _suits_a_rule(self, node: Node) -> bool:
        if node.op.name not in _RULES:
            return False
        typed = [each for name, each in zip(node.op.input_names(), node.operands) if name not in node.op.any_dtype]
        return (
            all(self.types[each].dtype == FLOAT32 for each in (*(typed or node.operands), *node.outputs))
            and all(math.prod(self.shape(each)) for each in (*node.operands, *node.outputs))
            and all(each in self.constants for each in node.weight_operands.values())
        )

    def _add_view(self, node: Node, op: Operator) -> bool:
        if op.name not in _VIEWS or op.is_random():
            return False
        operands = self._operands(node)
        views = compute(node, op, operands)
        if any(view.base is not operands[0].base for view in views):
            return False
        for output, view in zip(node.outputs, views):
            self._keep(output, view)
        return True

    def _add_plain(self, node: Node, op: Operator) -> None:
        operands = self._operands(node)
        for output in node.outputs:
            # NumPy keeps its operands' layout, and the next convolution will want it too.
            rank = len(self.shape(output))
            self.place(output, op.name not in _VIEWS and any(x.ndim == rank and is_channels_last(x) for x in operands))
        self.add(functools.partial(_run_plain, node, op, op.spread(operands), [self.arrays[x] for x in node.outputs]))


def _run_plain(node: Node, op: Operator, arguments: list[Array | None], targets: list[Array]) -> None:
    """`Operator.compute`, less the checks that inference has already made."""
    with located(node):
        results = op.run(*arguments)
    for target, result in zip(targets, results if isinstance(results, list | tuple) else [results], strict=True):
        np.copyto(target, result, "unsafe")
