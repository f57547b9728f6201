"""The `Builder`, with which translations write statements, create layers and apply other MXNet operators."""

from __future__ import annotations

import functools
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from operator import mul

import numpy as np

from mx2onnx.pytorch.code import Code, text
from mx2onnx.pytorch.idioms import cast
from mx2onnx.pytorch.inferred_sizes import SizeFormula, find_inferred_sizes
from mx2onnx.pytorch.library import helpers
from mx2onnx.pytorch.naming import Words, last_name, node_words, stem, words_of
from mx2onnx.pytorch.ordering import in_reading_order
from mx2onnx.pytorch.program import Function, Layer, Statement, Stored, Value, Weight
from mx2onnx.pytorch.registry import TRANSLATIONS
from symbols.core.dims import BOOL, FLOAT32, INT64, Array, DType, Type
from symbols.core.errors import UnsupportedError, located
from symbols.core.graph import Graph, Node, Output, walk
from symbols.core.infer import infer
from symbols.core.registry import Composer, Operator, checked_results
from symbols.ops import joining, reshaping

# These only move elements, so a layer can hold their result in place of the weights and still train in the same way.
_REARRANGING = (joining.Concat, joining.Stack, reshaping.Reshaping, reshaping.ExpandDims, reshaping.Permutation)
_WEIGHT_SUFFIXES = ("weight", "gamma", "beta", "parameters")
_MOST_UNPACKED = 8  # results of one operator; a longer tuple is indexed


class Builder:
    """The first argument of every translation, by convention called `b`.

    Attributes:
        result: The type of the operator's first result.
        subgraphs: The functions that `subgraph` has made.
    """

    def __init__(self, kept_as_saved: Collection[str] = ()) -> None:
        """`kept_as_saved` names the weights that no layer may hold in another arrangement."""
        self.result = Type()
        self.subgraphs: dict[tuple[Node, int], Function] = {}
        self._kept_as_saved = kept_as_saved
        self._node = Node("")
        self._statements: list[Statement] = []
        self._layers: dict[Hashable, Layer] = {}
        self._named_after: set[str] = set()
        self._inferred_sizes: list[Code | int] = []

    @property
    def mx(self) -> Composer[Value]:
        """Applies MXNet operators to values, through their translations: `b.mx.softmax(x, axis=1)`."""
        return Composer(self.apply)

    def let(self, code: Code, dtype: DType | None = None) -> Value:
        """Assign an expression to a variable, so that it can be used twice, or to say which element type it has."""
        return self._assign(code, [Value(Type(None, dtype))])[0]

    def unpack(self, code: Code, names: int | Sequence[str]) -> list[Value]:
        """Assign the items of a tuple to variables, given their names or how many there are."""
        if isinstance(names, int):
            names = [f"{stem(last_name(node_words(self._node)))}{index}" for index in range(names)]
        if 1 < len(names) <= _MOST_UNPACKED:
            return self._assign(code, [Value(words=words_of(name)) for name in names])
        items = self.let(code)
        return [self.let(items[index]) for index in range(len(names))]

    def constant(self, array: Array) -> Value:
        """Store an array among the weights, as a buffer."""
        return Weight((*node_words(self._node), "constant"), Stored(array, is_trainable=False))

    def result_sizes(self, op: Operator) -> list[Code | int]:
        """The shape of the result of an operator that has no inputs."""
        is_inferred = self._inferred_sizes and type(op) is type(self._node.op)
        return self._inferred_sizes if is_inferred else [*self.result.static_shape]

    def layer(self, constructor: Code, **state: Value | Stored | None) -> Layer:
        """Create a module, or return the one that has the same arguments and weights already.

        Args:
            constructor: Such as `nn.Linear(4, 2)`.
            state: Its parameters and buffers, by their names. `are_weights` must be true of the values.
        """
        given = {key: x.stored if isinstance(x, Value) else x for key, x in state.items()}
        arrays = {key: stored for key, stored in given.items() if stored}
        dtype = next((stored.array.dtype for stored in arrays.values()), FLOAT32)
        constructor = constructor if dtype == FLOAT32 else cast(constructor, dtype)
        if fixed := [key for key, stored in arrays.items() if not (stored.is_trainable or key.startswith("running_"))]:
            constructor = helpers.freeze(constructor, *([] if len(fixed) == len(arrays) else fixed))
        if not any(stored.sources for stored in arrays.values()):
            return Layer(node_words(self._node), constructor, arrays)
        key = (text(constructor), *arrays.items())
        if key not in self._layers:
            self._layers[key] = Layer(self._layer_words(arrays.values()), constructor, arrays)
        return self._layers[key]

    @staticmethod
    def are_weights(*values: Value | None) -> bool:
        """Whether a layer can hold these values, which is not so if the model computes one of them."""
        return all(x is None or (x.stored and x.dtype.kind == "f") for x in values)

    def rearranged(self, values: Sequence[Value], arrangement: Hashable, array: Array) -> Stored | None:
        """Record that an array holds only elements of some weights. Returns `None` if a layer may not hold it."""
        parts = [x.stored for x in values if x.stored]
        sources = tuple(name for part in parts for name in part.sources)
        is_uniform = len(parts) == len(values) and len({part.is_trainable for part in parts}) == 1
        if not is_uniform or len(set(sources).difference(self._kept_as_saved)) < len(sources):
            return None
        return Stored(array, sources, (arrangement, *parts), parts[0].is_trainable)

    def subgraph(self, index: int, name: str, parameters: Sequence[Value], variables: Mapping[str, Value]) -> Function:
        """Translate a subgraph of the current node as a local function, which may also read the values around it."""
        node = self._node
        self.subgraphs[node, index] = self.function(node.subgraphs[index], name, parameters, variables)
        return self.subgraphs[node, index]

    def function(
        self, graph: Graph, name: str, parameters: Sequence[Value], variables: Mapping[str, Value]
    ) -> Function:
        outer, self._statements = self._statements, []
        values = self.translate(graph, variables)
        statements, self._statements = self._statements, outer
        results = [values[head] for head in graph.heads]
        return Function(name, parameters, in_reading_order(statements, results), results, values)

    def translate(self, graph: Graph, variables: Mapping[str, Value]) -> dict[Output, Value]:
        """Write the statements of an MXNet graph, and return the value of each of its tensors."""
        types = infer(graph, {name: x.type for name, x in variables.items()})
        formulas = find_inferred_sizes(graph, variables, types)
        values = {Output(node): variables[node.name] for node in graph.live_nodes if node.is_variable}

        def needs(node: Node) -> list[Output]:
            return [*node.operands, *(tensor for size in formulas.get(node, ()) for tensor, _ in size.axes)]

        outer = self._node
        for node in (node for node in walk(graph.heads, needs) if not node.is_variable):
            self._node, self._inferred_sizes = node, [_size(size, values) for size in formulas.get(node, ())]
            with located(node):
                op = node.op.with_shape(types[Output(node)].shape) if node in formulas else node.op
                results = self.apply(op, *(values[x] for x in node.operands))
            for output, value in zip(node.outputs, results):
                values[output], value.type = value, types[output]
        self._node, self._inferred_sizes = outer, []
        return values

    def apply(self, op: Operator, *inputs: Value) -> list[Value]:
        """Translate one operator."""
        types = op.result_types(*(x.type for x in inputs))
        translation = TRANSLATIONS.find(type(op))
        if translation is None:
            kind = getattr(op, "name", type(op).__name__)
            raise UnsupportedError(f"it needs the operator {kind!r}, which has no translation to PyTorch")
        outer, self.result = self.result, types[0]
        results = translation(self, op, *op.spread(inputs))
        self.result = outer
        if isinstance(results, Code) and len(types) > 1:
            results = self.unpack(results, len(types))
        results = checked_results(op, "the translation", results if isinstance(results, Sequence) else [results])
        values = list(map(self._as_result, results, types))
        if isinstance(op, _REARRANGING) and all(x.stored for x in inputs) and not values[0].stored:
            (array,) = op.compute(*(np.asarray(x.stored.array) for x in inputs if x.stored))
            values[0].stored = self.rearranged(inputs, repr(op), array)
        return values

    def _as_result(self, code: Code, wanted: Type) -> Value:
        value = code if isinstance(code, Value) else self.let(code)
        if value.type.has_dtype and value.dtype != wanted.dtype:
            uncast, value = value, self.let(cast(value, wanted.dtype))
            if uncast.dtype == BOOL or (uncast.dtype, wanted.dtype) == (INT64, FLOAT32):  # a mask, or indices
                value.uncast = uncast
        if not value.type.has_shape:
            value.type = wanted
        return value

    def _assign(self, code: Code, targets: list[Value]) -> list[Value]:
        statement = Statement(targets, code, self._node)
        self._statements.append(statement)
        for target in targets:
            target.statement, target.words = statement, target.words or statement.words
        return targets

    def _layer_words(self, state: Iterable[Stored]) -> Words:
        """A weight's name is better than a node's, which may be that of one time step. Tied layers need two names."""
        first, *others = next(stored.sources for stored in state if stored.sources)
        *words, suffix = words_of(first) or [""]
        if others or not words or suffix not in _WEIGHT_SUFFIXES or first in self._named_after:
            return node_words(self._node)
        self._named_after.add(first)
        return tuple(words)


def _size(formula: SizeFormula, values: Mapping[Output, Value]) -> Code | int:
    factors = [values[tensor].sizes[axis] for tensor, axis in formula.axes]
    return functools.reduce(mul, factors if factors and formula.scale == 1 else [formula.scale, *factors])
