"""The `Context`, with which the importer's functions build an MXNet graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mx2onnx.importer import sizes
from mx2onnx.importer.registry import OPSETS, bind, function_for
from mx2onnx.importer.tensor import Entry, Tensor
from mx2onnx.ir import folding
from mx2onnx.ir.base_builder import BaseBuilder
from symbols.core import attrs
from symbols.core.dims import DTYPES, FLOAT32, INT32, INT64, Array, DType, Size, Type, same
from symbols.core.errors import UnsupportedError
from symbols.core.graph import Graph, Node, Output
from symbols.core.registry import lookup
from symbols.ops.onnx_shapes import KEPT

Content: TypeAlias = "Tensor | float | np.generic | Array | Sequence[Content]"
"""A tensor, or something that can be converted to one."""


class Traced(NamedTuple):
    """A finished graph or subgraph. The names of its variables are unique in the whole model."""

    graph: Graph
    inputs: list[Node]
    """The variable of each input, whether the graph uses it or not."""
    captured: dict[Node, Tensor]
    """The other variables, each with the outer tensor or the constant that it is bound to."""
    results: list[Tensor]


@dataclass
class _Scope:
    """The state of one graph or subgraph while it is being built."""

    depth: int = 0
    """1 for the model's own graph, and more for a subgraph."""
    outputs: dict[Tensor, Output] = field(default_factory=dict)
    proxies: dict[Tensor, Tensor] = field(default_factory=dict)
    """For each outer tensor or constant, the local tensor that represents it. `originals` is the inverse."""
    originals: dict[Tensor, Tensor] = field(default_factory=dict)


class _Operators:
    def __init__(self, context: Context) -> None:
        self._context = context

    def __getattr__(self, op_name: str) -> Callable[..., Any]:
        def call(*inputs: Tensor | None, **attributes: Any) -> Any:
            results = self._context.apply(op_name, *inputs, **attributes)
            return results[0] if len(results) == 1 else results

        return call


class Context(BaseBuilder[Tensor]):
    """`g.mx.take(x, i, axis=1)` adds an MXNet operator, and `g.Gather(x, i, axis=1)` imports an ONNX operator."""

    def __init__(self, interface: Collection[str], tensor_names: Collection[str]) -> None:
        """The names of the model's inputs and outputs (`interface`) and of its other tensors are reserved for them."""
        self.mx = _Operators(self)
        self.prefix = "const"
        """The start of each new node's name: the name of the ONNX tensor that is being imported."""
        self._names, self._unclaimed = {*interface, *tensor_names}, set(tensor_names) - set(interface)
        self._suffixes = Counter[str]()
        self._scope = _Scope()
        self._unnamed: set[Node] = set()

    def node(
        self, op_type: str, /, *inputs: Content | None, opset: int = OPSETS[-1], outputs: int = 1, **attributes: object
    ) -> list[Tensor]:
        """Import one ONNX operator. Omitted attributes get its function's defaults, and not the schema's."""
        function = function_for(op_type, opset)
        if function is None:
            raise UnsupportedError(f"operator {op_type}")
        bound = bind(self, function, inputs, attributes, outputs)
        results = function(self, *bound.args, **bound.kwargs)
        if not isinstance(results, Tensor):
            return list(results)
        if results.const is None and results.partial is None:
            return [self.with_entries(results, sizes.propagate(op_type, bound.args, bound.kwargs, results))]
        return [results]

    def apply(
        self, op_name: str, /, *inputs: Tensor | None, subgraphs: Sequence[Graph] = (), **attributes: object
    ) -> list[Tensor]:
        """Add a node, or compute it if its inputs are constants. An input or attribute that is `None` is left out."""
        operands = [self.local(x) for x in inputs if x is not None]
        texts = {name: attrs.to_text(value) for name, value in attributes.items() if value is not None}
        op = lookup(op_name).parse(texts, subgraphs, numpy_shapes=True)
        types = op.result_types(*(x.type for x in operands))
        label = op_name.removeprefix("_").lower()
        if folded := folding.fold_operator(op, [x.const for x in operands], types):
            source = next((f"{x.name}_{label}" for x in operands if x.name), None)
            return [Tensor(self, each, array, name=source) for each, array in zip(types, folded)]
        if op.is_variadic() and not subgraphs:
            texts.setdefault("num_args", str(len(operands)))
        name = self.unique(f"{self.prefix}_{label}")
        node = Node(name, op_name, texts, [self.output(x) for x in operands], subgraphs, numpy_shapes=True)
        results = [Tensor(self, each) for each in types]
        self._unnamed.add(node)
        self._scope.outputs.update(zip(results, node.outputs))
        return results

    def sized(self, op_name: str, shape: Sequence[Entry], /, *inputs: Tensor | None, **attributes: object) -> Tensor:
        """Add an operator whose sizes depend on values. `shape` is what is known of the result's sizes."""
        dims = [Size() if dim is None else dim for dim in shape]
        first = inputs[0].shape if inputs[0] is not None else ()
        kept = [at < len(first) and same(dim, first[at]) for at, dim in enumerate(dims)]
        codes = [KEPT if keep and code < 0 else code for keep, code in zip(kept, known_sizes(dims))]
        (result,) = self.apply(op_name, *inputs, subgraphs=(), shape=codes, **attributes)
        result.type.expect(*dims)
        return result

    def constant(self, content: ArrayLike, dtype: DType | None = None) -> Tensor:
        with np.errstate(all="ignore"):
            array = np.asarray(content) if dtype is None else np.asarray(content).astype(dtype, copy=False)
        return Tensor(self, Type(array.shape, array.dtype), array)

    def named(self, x: Tensor, name: str) -> Tensor:
        """Give a constant, or a node that was just added, the name of the ONNX tensor that it represents."""
        if x.const is not None:
            return Tensor(self, x.type, x.const, name=name)
        if x in self._scope.outputs and (node := self._scope.outputs[x].node) in self._unnamed:
            self._unnamed.remove(node)
            node.name = self._claim(name)
        return x

    def tensor(self, x: Content) -> Tensor:
        """Convert an array, a number, or a list of integers and scalar tensors to a tensor of the current graph."""
        if isinstance(x, Tensor):
            return self.local(x)
        if isinstance(x, list | tuple) and any(isinstance(item, Tensor) for item in x):
            return self.Concat(*(self.Reshape(self.cast(item, INT64), [1]) for item in x), axis=0)
        if isinstance(x, np.ndarray | np.generic):
            return self.constant(x)
        array = np.asarray(x)
        return self.constant(array, {"f": FLOAT32}.get(array.dtype.kind) if array.size else INT64)

    def cast(self, x: Content, dtype: DType) -> Tensor:
        if not isinstance(x, Tensor):
            return self.constant(np.asarray(x), dtype)
        if x.dtype == dtype:
            return x
        result = self.mx.Cast(x, dtype=dtype)
        return self.with_entries(result, self.local(x).partial) if {x.dtype, dtype} == {INT32, INT64} else result

    def positions(self, x: Tensor, axis: int) -> Tensor:
        """The index of each element along an axis, shaped to broadcast against `x`."""
        return self.along(self.Range(0, self.size(x, axis), 1), axis, x.ndim)

    def with_entries(self, x: Tensor, entries: Array | None) -> Tensor:
        """Record what is known of a tensor's values. If all are known, it becomes a constant."""
        if entries is not None and not any(each is None or isinstance(each, Size) for each in entries.flat):
            return self.constant(entries.astype(INT64), x.dtype)
        x.partial = entries
        return x

    def trace(self, types: Sequence[Type], body: Callable[..., Sequence[Tensor]], names: Sequence[str] = ()) -> Traced:
        """Build a graph, such as a loop body. `body` receives a tensor for each type, and may use outer tensors."""
        outer, self._scope = self._scope, _Scope(self._scope.depth + 1)
        try:
            names = names or [self.unique(f"{self.prefix}_input") for _ in types]
            inputs = [Tensor(self, each) for each in types]
            variables = [self._variable(x, name).node for x, name in zip(inputs, names)]
            results = [self.local(x) for x in body(*inputs)]
            graph = Graph([self.output(x) for x in results])
            scope, used = self._scope, set(graph.variables)
            pairs = ((scope.outputs[x].node, outside) for x, outside in scope.originals.items() if x in scope.outputs)
            return Traced(graph, variables, {node: x for node, x in pairs if node in used}, results)
        finally:
            self._scope = outer

    def local(self, x: Tensor) -> Tensor:
        """The tensor's proxy in the current graph. It has its own sizes, so a branch cannot constrain outer ones."""
        scope = self._scope
        if x in scope.outputs or x in scope.originals:
            return x
        if x not in scope.proxies:
            inner = Tensor(self, with_new_sizes(x.type), x.const, name=x.name)
            if x.partial is not None:
                forget_sizes = np.vectorize(lambda each: None if isinstance(each, Size) else each, [object])
                inner.partial = forget_sizes(x.entries())
            scope.proxies[x], scope.originals[inner] = inner, x
        return scope.proxies[x]

    def output(self, x: Tensor) -> Output:
        """The node output for a tensor in the current graph. A constant is only added to the graph at this point."""
        x = self.local(x)
        if x in self._scope.outputs:
            return self._scope.outputs[x]
        name = self._claim(x.name or f"{self.prefix}_const")
        value = None if x.const is None or (x.ndim and x.const.size) else x.const.item() if x.const.size else 0
        if value is None or (isinstance(value, int) and float(value) != value):
            return self._variable(x, name)
        # MXNet cannot load a file that has scalars or empty arrays together with other weights.
        texts = {"shape": attrs.to_text(x.shape), "value": repr(float(value)), "dtype": x.dtype.name}
        self._scope.outputs[x] = Output(Node(name, "_full", texts, numpy_shapes=True))
        return self._scope.outputs[x]

    def unique(self, wanted: str) -> str:
        name = wanted
        while name in self._names:
            self._suffixes[wanted] += 1
            name = f"{wanted}_{self._suffixes[wanted]}"
        self._names.add(name)
        return name

    def _claim(self, name: str) -> str:
        if name not in self._unclaimed or self._scope.depth > 1:
            return self.unique(name)
        self._unclaimed.remove(name)
        return name

    def _variable(self, x: Tensor, name: str) -> Output:
        texts = {"__shape__": attrs.to_text(known_sizes(x.shape)), "__dtype__": str(DTYPES.index(x.dtype))}
        self._scope.outputs[x] = Output(Node(name, attrs=texts, numpy_shapes=True))
        return self._scope.outputs[x]


def known_sizes(shape: Iterable[Entry]) -> tuple[int, ...]:
    """A shape in the form of an attribute, with -1 for each unknown size."""
    return tuple(dim if isinstance(dim, int) else -1 for dim in shape)


def with_new_sizes(each: Type) -> Type:
    """A copy of a type whose unknown sizes are independent of all others."""
    return Type([dim if isinstance(dim, int) else Size() for dim in each.shape], each.dtype, each.name)
