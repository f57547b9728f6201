"""What a translation works with: ONNX nodes, MXNet operators, and the idioms that many translations share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mx2onnx.ir import folding
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import translation_of
from mx2onnx.ir.writer import NodeWriter
from symbols.core.dims import FLOAT32, INT64, Dim, DType, Shape, Size, Type, broadcast, product, resolve, same
from symbols.core.errors import UnsupportedError, located
from symbols.core.graph import Graph, Node, Output
from symbols.core.infer import infer
from symbols.core.registry import Composer, Operator

Sizes = Sequence[Dim | Value]


class Builder(NodeWriter):
    @property
    def mx(self) -> Composer[Value]:
        """MXNet's operators on values, each through its own translation: `g.mx.softmax(x, axis=1)`."""
        return Composer(self.apply)

    def apply(self, op: Operator, *inputs: Value) -> list[Value]:
        """Translate one operator or, if its inputs are constants, let the engine compute it."""
        types = op.result_types(*(x.type for x in inputs))
        arrays = [x.const for x in inputs if x.const is not None]
        is_constant = len(arrays) == len(inputs) and op.is_foldable and not op.samples()
        if is_constant and folding.is_worthwhile(arrays, types):
            return [self.constant(array) for array in op.compute(*arrays)]
        translation = translation_of(type(op))
        if translation is None:
            raise UnsupportedError(f"operator {op.name!r} has no translation; add one with @mx2onnx.register")
        results = translation(self, op, *op.spread(inputs))
        results = results if isinstance(results, list | tuple) else [results]
        return [self.shaped(self.cast(x, each.dtype), each.shape) for x, each in zip(results, types, strict=True)]

    def translate(
        self, graph: Graph, inputs: Mapping[str, Value], names: Mapping[Output, str] | None = None
    ) -> list[Value]:
        """Translate a whole graph, and return its heads. Tensors take their `names` unless they already have one."""
        types = infer(graph, {name: x.type for name, x in inputs.items()})
        for x in inputs.values():
            self.note_sizes(x)
        values = {Output(node): inputs[node.name] for node in graph.live_nodes if node.is_variable}
        outer = self.prefix
        for node in _open_nodes_last(graph):
            self.prefix = f"{outer}/{node.name}" if outer else node.name
            with located(node):
                op = node.op.sized(types[Output(node)].shape) if node.op.is_open() else node.op
                results = self.apply(op, *(values[source] for source in node.operands))
                for output, value in zip(node.outputs, results):
                    values[output] = self.shaped(value, types[output].shape)
                    if names and not value.is_named and value.producer is not None:
                        value.name, value.is_named = names[output], True
        self.prefix = outer
        return [values[head] for head in graph.heads]

    def shaped(self, x: Value, shape: Sequence[Dim]) -> Value:
        """Record a shape that ONNX's inference cannot see. No node is written."""
        known = Type(shape, name="the result, by MXNet's rules,")
        x.type = Type(known.expect(*x.shape) if x.type.has_shape else shape, x.dtype, x.type.name)
        self.note_sizes(x)
        return x

    def reshape(self, x: Value, shape: Sizes) -> Value:
        """Reshape to sizes that mean what they say, one of which may be -1. As few as can be are read at run time."""
        dims = list(_dims(shape))
        if -1 in dims:
            dims[dims.index(-1)] = x.type.size // product(dim for dim in dims if dim != -1)
        if len(dims) == x.ndim and all(map(same, dims, x.shape)):
            return x
        if 0 in dims:  # which ONNX would take for "as it was"
            return self.full([dim if wanted == -1 else wanted for dim, wanted in zip(dims, shape)], 0, x.dtype)
        kept = [isinstance(dim, Size) and at < x.ndim and same(dim, x.shape[at]) for at, dim in enumerate(dims)]
        target = [
            0 if keep else dim if isinstance(dim, int) else wanted for keep, dim, wanted in zip(kept, dims, shape)
        ]
        unknown = [at for at, dim in enumerate(target) if not isinstance(dim, int) or dim == -1]
        if len(unknown) == 1:
            target[unknown[0]] = -1
        return self.shaped(self.Reshape(x, target), dims)

    def along(self, vector: Value, axis: int, ndim: int) -> Value:
        """A vector, laid out to broadcast along one of `ndim` axes."""
        following = -1 - axis if axis < 0 else ndim - 1 - axis
        return self.reshape(vector, [-1] + [1] * following)

    def expand(self, x: Value, shape: Sizes) -> Value:
        dims = broadcast(x.shape, _dims(shape))
        if len(dims) == x.ndim and all(map(same, dims, x.shape)):
            return x
        return self.shaped(self.Expand(x, list(shape)), dims)

    def full(self, shape: Sizes, content: Any, dtype: DType) -> Value:
        return self.expand(self.cast(content, dtype), shape)

    def arange(self, count: Dim | Value, dtype: DType = INT64) -> Value:
        """The numbers from 0 up to, and without, a size."""
        return self.cast(self.shaped(self.Range(0, count, 1), _dims([count])), dtype)

    def widened(self, x: Value) -> Value:
        """In float32 at least, for arithmetic that would overflow float16 or lose too much in it."""
        return self.cast(x, np.promote_types(x.dtype, FLOAT32))

    def transpose(self, x: Value, axes: Sequence[int]) -> Value:
        order = [axis % x.ndim for axis in axes]
        return x if order == sorted(order) else self.Transpose(x, perm=order)

    def moveaxis(self, x: Value, source: int, destination: int) -> Value:
        return self.transpose(x, np.insert(np.delete(range(x.ndim), source), destination % x.ndim, source).tolist())


def _dims(shape: Sizes) -> Shape:
    """What is known of sizes at export time."""
    return tuple(
        resolve(dim) if not isinstance(dim, Value) else Size() if dim.const is None else int(dim.const) for dim in shape
    )


def _open_nodes_last(graph: Graph) -> list[Node]:
    """An open node reads its sizes from some other tensor, so all that does not depend on one goes first."""
    waiting: dict[Node, None] = {}
    for node in graph.steps:
        if node.op.is_open() or any(source.node in waiting for source in node.operands):
            waiting[node] = None
    return [node for node in graph.steps if node not in waiting] + list(waiting)
