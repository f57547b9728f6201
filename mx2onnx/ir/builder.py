"""The `Builder`, with which translations write ONNX nodes, apply MXNet operators and handle dynamic shapes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from mx2onnx.ir import folding
from mx2onnx.ir.graph import Argument, Node, Value
from mx2onnx.ir.registry import TRANSLATIONS
from mx2onnx.ir.target import Target
from mx2onnx.ir.writer import NodeWriter
from symbols.core.dims import BOOL, INT64, Dim, DType, Shape, Size, Type, broadcast, product, resolve, same
from symbols.core.errors import UnsupportedError, located
from symbols.core.graph import Graph, Output
from symbols.core.graph import Node as MXNetNode
from symbols.core.infer import infer
from symbols.core.registry import Composer, Operator, checked_results

TargetShape = Sequence[Dim | Value]


class Builder(NodeWriter):
    """The first argument of every translation, by convention called `g`.

    Example:
        >>> @mx2onnx.register("softsign")
        ... def softsign(g: mx2onnx.Builder, op, data):
        ...     return data / (g.Abs(data) + 1)
    """

    def __init__(self, opset: int, reserved_names: Iterable[str] = (), *, target: Target) -> None:
        super().__init__(opset, reserved_names)
        self.target = target

    def has(self, op_type: str) -> bool:
        """Return whether the opset has an operator, and both onnxruntime and the target can run it."""
        return super().has(op_type) and op_type not in self.target.missing

    def _emit(self, node: Node) -> list[Value]:
        results = self.target.replace(self, node)
        if results is None:
            return self.append(node)
        results = [self.cast(x, original.dtype) for x, original in zip(results, node.outputs, strict=True)]
        return [self.shaped(x, old.shape) if old.type.has_shape else x for x, old in zip(results, node.outputs)]

    @property
    def mx(self) -> Composer[Value]:
        """Applies MXNet operators to values, through their translations: `g.mx.softmax(x, axis=1)`."""
        return Composer(self.apply)

    def apply(self, op: Operator, *inputs: Value) -> list[Value]:
        """Translate one operator. If all its inputs are constants, the reference engine computes the result instead."""
        types = op.result_types(*(x.type for x in inputs))
        if folded := folding.fold_operator(op, [x.const for x in inputs], types):
            return [self.constant(array) for array in folded]
        translation = TRANSLATIONS.find(type(op))
        if translation is None:
            raise UnsupportedError(f"operator {op.name!r} has no translation; add one with @mx2onnx.register")
        results = translation(self, op, *op.spread(inputs))
        results = checked_results(op, "the translation", results if isinstance(results, Sequence) else [results])
        return [self.shaped(self.cast(x, found.dtype), found.shape) for x, found in zip(results, types, strict=True)]

    def translate(
        self, graph: Graph, inputs: Mapping[str, Value], names: Mapping[Output, str] | None = None
    ) -> list[Value]:
        """Translate an MXNet graph and return its outputs. A tensor takes its name from `names` unless it has one."""
        types = infer(graph, {name: x.type for name, x in inputs.items()})
        for x in inputs.values():
            self.note_sizes(x)
        values = {Output(node): inputs[node.name] for node in graph.live_nodes if node.is_variable}
        outer = self.prefix
        for node in _translation_order(graph):
            self.prefix = f"{outer}/{node.name}" if outer else node.name
            with located(node):
                op = node.op.with_shape(types[Output(node)].shape) if node.op.needs_inferred_shape() else node.op
                results = self.apply(op, *(values[source] for source in node.operands))
                for output, value in zip(node.outputs, results):
                    values[output] = self.shaped(value, types[output].shape)
                    if names and not value.is_named and value.producer is not None:
                        value.name, value.is_named = names[output], True
        self.prefix = outer
        return [values[head] for head in graph.heads]

    def shaped(self, x: Value, shape: Sequence[Dim]) -> Value:
        """Record a shape that ONNX's inference cannot derive, and return `x`. No node is written."""
        known = Type(shape, name="the result that MXNet would give")
        x.type = Type(known.expect(*x.shape) if x.type.has_shape else shape, x.dtype, x.type.name)
        self.note_sizes(x)
        return x

    def reshape(self, x: Value, shape: TargetShape) -> Value:
        """Reshape as NumPy does: a size of 0 means empty, and one size may be -1.

        The node reads as few sizes at run time as possible, and is omitted if the shape does not change.
        """
        dims = list(_dims(shape))
        if -1 in dims:
            dims[dims.index(-1)] = x.type.size // product(dim for dim in dims if dim != -1)
        if len(dims) == x.ndim and all(map(same, dims, x.shape)):
            return x
        if 0 in dims:  # to ONNX's Reshape, 0 means "copy the input's size"
            return self.full([dim if given == -1 else given for dim, given in zip(dims, shape)], 0, x.dtype)
        target: list[Dim | Value] = []
        for axis, (dim, given) in enumerate(zip(dims, shape)):
            if isinstance(dim, int):
                target.append(dim)
            else:
                target.append(0 if axis < x.ndim and same(dim, x.shape[axis]) else given)
        unknown = [axis for axis, dim in enumerate(target) if not isinstance(dim, int) or dim == -1]
        if len(unknown) == 1:
            target[unknown[0]] = -1
        return self.shaped(self.Reshape(x, target), dims)

    def expand(self, x: Value, shape: TargetShape) -> Value:
        """Broadcast `x` against a shape."""
        dims = broadcast(x.shape, _dims(shape))
        if len(dims) == x.ndim and all(map(same, dims, x.shape)):
            return x
        return self.shaped(self.Expand(x, list(shape)), dims)

    def full(self, shape: TargetShape, content: Argument, dtype: DType) -> Value:
        """Return a tensor of the given shape that is filled with `content`."""
        return self.expand(self.cast(content, dtype), shape)

    def arange(self, count: Dim | Value, dtype: DType = INT64) -> Value:
        """Return the vector 0, 1, ..., `count` - 1."""
        return self.cast(self.shaped(self.Range(0, count, 1), _dims([count])), dtype)

    def for_loop(self, count: Dim | Value, step: Callable[..., Sequence[Value]], *states: Value) -> list[Value]:
        """Write `for i in range(count): states = step(i, *states)` as a `Loop`. Each state keeps its shape and type."""

        def types() -> list[Type]:
            return [Type(state.shape, state.dtype) for state in states]

        def body(index: Value, condition: Value, *current: Value) -> list[Value]:
            return [
                condition,
                *(self.shaped(new, old.shape) for new, old in zip(step(index, *current), states, strict=True)),
            ]

        graph = self.subgraph([Type((), INT64), Type((), BOOL), *types()], body)
        return self.node("Loop", count, True, *states, body=graph, outputs=types())


def _dims(shape: TargetShape) -> Shape:
    """Return what is known of the sizes at export time."""
    return tuple(_dim(size) for size in shape)


def _dim(size: Dim | Value) -> Dim:
    if not isinstance(size, Value):
        return resolve(size)
    return Size() if size.const is None else int(size.const)


def _translation_order(graph: Graph) -> list[MXNetNode]:
    """Order the nodes so that those with an inferred size, such as `zeros(shape=(0, 4))`, come as late as possible.

    Such a node reads its size from another tensor, which must be written first.
    """
    waiting: dict[MXNetNode, None] = {}
    for node in graph.steps:
        if node.op.needs_inferred_shape() or any(source.node in waiting for source in node.operands):
            waiting[node] = None
    return [node for node in graph.steps if node not in waiting] + list(waiting)
