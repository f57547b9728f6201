"""Writing ONNX nodes for one opset. The schemas decide how each argument is passed, so callers need not."""

from __future__ import annotations

import functools
import itertools
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from mx2onnx.ir import folding, opsets
from mx2onnx.ir.graph import Graph, Node, Value
from mx2onnx.ir.protos import infer_outputs
from symbols.core.dims import BOOL, FLOAT32, INT64, Array, Dim, DType, Size, Type, factorise, resolve
from symbols.core.errors import ShapeError

if TYPE_CHECKING:
    from mx2onnx.ir.builder import Builder

_SAMPLERS = ("Random", "Multinomial", "Bernoulli", "Dropout")
_LARGEST_LITERAL = 256


class NodeWriter:
    """`g.Conv(x, w, strides=[2, 2])` writes a node and returns its output; `node` has the rules."""

    def __init__(self, opset: int, reserved_names: Iterable[str] = ()) -> None:
        self.opset = opset
        self.graph = Graph()
        self.prefix = ""
        """What the names of new values start with: the MXNet node that is being translated."""
        self._names = set(reserved_names)
        self._counter = itertools.count()
        self._literals: dict[Hashable, Value] = {}
        # Both have a level for each open subgraph, whose values are out of sight once it is closed.
        self._written = ChainMap[Hashable, list[Value]]()
        self._holders = ChainMap[Size, tuple[Value, int]]()

    def __getattr__(self, op_type: str) -> Callable[..., Value]:
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return lambda *inputs, **keywords: self.node(op_type, *inputs, **keywords)[0]

    @property
    def is_in_subgraph(self) -> bool:
        return len(self._written.maps) > 1

    def has(self, op_type: str) -> bool:
        """Whether the target opset has an operator, and onnxruntime can run it."""
        return opsets.is_available(op_type, self.opset)

    def node(self, op_type: str, /, *inputs: Any, outputs: int | Sequence[Type] = 1, **keywords: Any) -> list[Value]:
        """Write a node, and return its outputs. `outputs` is their number or, with subgraphs, their types.

        - A keyword becomes an attribute or an input, whichever the opset wants. `None` leaves either out.
        - A number, list or array takes the element type of the inputs that the schema ties it to.
        - A list may hold unknown sizes and scalar values among its integers.
        - Types that have no kernel are cast around, constants are folded, and no node is written twice.
        """
        opsets.require_available(op_type, self.opset)
        formals, attribute_names, result_parameters = _signature(op_type, self.opset)
        arguments, attributes = dict(enumerate(inputs)), {}
        for name, argument in keywords.items():
            if argument is not None and name in attribute_names:
                attributes[name] = opsets.element_type(argument) if isinstance(argument, np.dtype) else argument
            elif argument is not None:
                arguments[[formal for formal, _ in formals].index(name)] = argument
        count = max((at + 1 for at, argument in arguments.items() if argument is not None), default=0)
        parameters = [formals[min(at, len(formals) - 1)][1] for at in range(count)]
        operands = [self._operand(arguments.get(at)) for at in range(count)]

        wanted = _tied_dtypes(parameters, operands)
        working = {key: opsets.working_dtype(op_type, key, self.opset, dtype) for key, dtype in wanted.items()}
        values = [self._input(x, wanted.get(key), working.get(key)) for key, x in zip(parameters, operands)]
        results = self._write(Node(op_type, values, attributes), outputs)
        tied = (result_parameters[min(at, len(result_parameters) - 1)] for at in range(len(results)))
        return [self.cast(x, wanted[key]) if key in wanted else x for key, x in zip(tied, results)]

    def constant(self, content: Any, dtype: DType | None = None) -> Value:
        with np.errstate(all="ignore"):
            array = np.asarray(content) if dtype is None else np.asarray(content).astype(dtype, copy=False)
        if array.size > _LARGEST_LITERAL:
            return self.value(Type(array.shape, array.dtype), const=array)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._literals:
            self._literals[key] = self.value(Type(array.shape, array.dtype), const=array)
        return self._literals[key]

    def cast(self, x: Any, dtype: DType) -> Value:
        """A value, number, size or list as a value of the given element type."""
        x = self._operand(x)
        if not isinstance(x, Value):
            return self.constant(x, dtype)
        return x if x.dtype == dtype else self._write(Node("Cast", [x], {"to": opsets.element_type(dtype)}), 1)[0]

    def value(self, of: Type, name: str | None = None, const: Array | None = None, hint: str = "const") -> Value:
        """A new value that no node produces yet: an input, or with `const` an initializer."""
        unique = name
        while unique is None or (name is None and unique in self._names):
            unique = f"{self.prefix}/{hint}_{next(self._counter)}"
        value = Value(cast("Builder", self), unique, of, const, is_named=name is not None)
        self.note_sizes(value)
        return value

    def size(self, x: Value, axis: int) -> int | Value:
        """The size of an axis: a number where it is known, else an int64 scalar that is read at run time."""
        dim = x.shape[axis]
        return self.Gather(self.Shape(x), axis % x.ndim) if isinstance(dim, Size) else dim

    def sizes(self, x: Value) -> list[int | Value]:
        return [self.size(x, axis) for axis in range(x.ndim)]

    def measure(self, dim: Dim) -> int | Value:
        """Like `size`, from any tensor written so far that has this size."""
        dim = resolve(dim)
        if not isinstance(dim, Size):
            return dim
        if dim in self._holders:
            return self.size(*self._holders[dim])
        if not dim.factors:
            raise ShapeError("one of its sizes is fixed by nothing in the graph")
        scale, unknowns = factorise(dim)
        return functools.reduce(self.Mul, map(self.measure, unknowns + [scale] * (scale != 1)))

    def note_sizes(self, value: Value) -> None:
        for axis, dim in enumerate(value.shape if value.type.has_shape else ()):
            if isinstance(dim, Size) and (dim not in self._holders or self._holders[dim][0].producer is not None):
                self._holders[dim] = (value, axis)

    def subgraph(self, inputs: Sequence[Type], body: Callable[..., Sequence[Value]]) -> Graph:
        """The body of an If, Loop or Scan: `body` is called with a value for each input, and may use outer ones."""
        outer = self.graph, self._written, self._holders
        self.graph, self._written, self._holders = Graph(), self._written.new_child(), self._holders.new_child()
        try:
            self.graph.inputs = [self.value(each, hint="input") for each in inputs]
            for each in body(*self.graph.inputs):
                self.add_output(each)
            return self.graph
        finally:
            self.graph, self._written, self._holders = outer

    def add_output(self, x: Value) -> Value:
        """Make `x` an output of the open graph, through an Identity unless it is a tensor of that graph's own."""
        if x in self.graph.outputs or not any(node is x.producer for node in reversed(self.graph.nodes)):
            x = self._append(Node("Identity", [x], {}, [self.value(x.type, hint="Identity")]))[0]
        self.graph.outputs.append(x)
        return x

    def _operand(self, x: Any) -> Any:
        """Turn unknown sizes, and lists that hold any, into values. Other literals wait for their element type."""
        if isinstance(x, Size):
            return self.measure(x)
        if not isinstance(x, list | tuple) or not any(isinstance(item, Size | Value) for item in x):
            return x
        items = [self._operand(item) for item in x]
        parts = [self.Unsqueeze(item, axes=[0]) if isinstance(item, Value) else [item] for item in items]
        return parts[0] if len(parts) == 1 else self.Concat(*parts, axis=0)

    def _input(self, x: Any, wanted: DType | None, working: DType | None) -> Value | None:
        if x is None:
            return None
        value = x if isinstance(x, Value) else self.constant(x, wanted)
        return self.cast(value, working) if working is not None and value.dtype == wanted else value

    def _write(self, node: Node, outputs: int | Sequence[Type]) -> list[Value]:
        if not isinstance(outputs, int):
            node.outputs = [self.value(each, hint=node.op_type) for each in outputs]
            return self._append(node)
        settings = tuple(
            (k, (v.dtype, v.tobytes()) if isinstance(v, np.ndarray) else repr(v)) for k, v in node.attributes.items()
        )
        key = (node.op_type, outputs, settings, *node.inputs)
        if key not in self._written or node.op_type.startswith(_SAMPLERS):
            node.outputs = [self.value(Type(), hint=node.op_type) for _ in range(outputs)]
            for value, inferred in zip(node.outputs, infer_outputs(node, self.opset)):
                value.type = inferred
            self._written[key] = self._fold(node) or self._append(node)
        return self._written[key]

    def _fold(self, node: Node) -> list[Value] | None:
        if node.op_type not in folding.FOLDS or any(x is not None and x.const is None for x in node.inputs):
            return None
        arrays, result = [None if x is None else x.const for x in node.inputs], node.outputs[0].type
        if not folding.is_worthwhile([x for x in arrays if x is not None], [result]):
            return None
        with np.errstate(all="ignore"):
            return [self.constant(folding.FOLDS[node.op_type](*arrays, **node.attributes), result.dtype)]

    def _append(self, node: Node) -> list[Value]:
        self.graph.nodes.append(node)
        for value in node.outputs:
            value.producer = node
            self.note_sizes(value)
        return node.outputs


@functools.cache
def _signature(op_type: str, opset: int) -> tuple[list[tuple[str, str]], set[str], list[str]]:
    """The inputs with their type parameters, the attributes, and the type parameters of the outputs.

    The parameter is empty for the states of control flow, which each have their own type.
    """
    schema = opsets.schema(op_type, opset)
    inputs, outputs = (
        [(each.name, each.type_str if each.is_homogeneous else "") for each in formals]
        for formals in (schema.inputs, schema.outputs)
    )
    return inputs, set(schema.attributes), [parameter for _, parameter in outputs]


def _tied_dtypes(parameters: Sequence[str], operands: Sequence[Any]) -> dict[str, DType]:
    """The element type of each type parameter: that of a value, else of an array, else the literals' natural one."""
    dtypes = {}
    for parameter in filter(None, dict.fromkeys(parameters)):
        group = [x for key, x in zip(parameters, operands) if key == parameter and x is not None]
        typed = [x for kind in (Value, np.ndarray) for x in group if isinstance(x, kind)]
        if typed:
            dtypes[parameter] = typed[0].dtype
        elif group:
            kinds = {np.asarray(x).dtype.kind for x in group if np.size(x)}
            dtypes[parameter] = FLOAT32 if "f" in kinds else BOOL if kinds == {"b"} else INT64
    return dtypes
