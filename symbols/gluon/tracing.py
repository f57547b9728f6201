"""A block's Python code, run once on symbols, as a graph that can run, be saved and give its weights their shapes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from symbols.core.dims import Type
from symbols.core.errors import GraphError
from symbols.core.graph import Output
from symbols.core.infer import infer
from symbols.dsl.nesting import flatten, nest_like
from symbols.executor import Runner
from symbols.gluon.parameter import Parameter
from symbols.ndarray.ndarray import NDArray, type_of
from symbols.symbol.symbol import Group, Symbol, graph_of, known_shape, ungrouped


def outline(args: Sequence[Any]) -> Any:
    """The arguments of a call, with its `Type` in place of each array."""
    return nest_like(args, (type_of(each) if isinstance(each, NDArray) else each for each in flatten(args)))


def types_in(arguments: Any) -> list[Type]:
    return [each for each in flatten(arguments) if isinstance(each, Type)]


def _replace(nested: Any, kind: type, values: Sequence[Any]) -> Any:
    remaining = iter(values)
    return nest_like(nested, [next(remaining) if isinstance(each, kind) else each for each in flatten(nested)])


def structure(arguments: Any) -> Any:
    """All that a trace depends on: how the tensors of an outline are nested, and the arguments that are no tensors."""
    return _replace(arguments, Type, [Type] * len(flatten(arguments)))


class Trace:
    """What `function` computes from the variables `inputs`, which take the places of the `Type`s in `arguments`."""

    def __init__(
        self, function: Callable[..., Any], arguments: Any, inputs: Sequence[Symbol], known: Mapping[str, Parameter]
    ) -> None:
        self.structure = structure(arguments)
        self._result = ungrouped(function(*_replace(arguments, Type, inputs)))
        self.graph = graph_of(Group(each for each in flatten(self._result) if each is not None))
        self._input_names = [str(each.name) for each in inputs]
        self._parameters = {name: known[name] for name in self.graph.input_names if name in known}
        for name in set(self.graph.input_names) - {*self._input_names, *self._parameters}:
            raise GraphError(f"the block reads {name!r}, which is no input, and no parameter of it or of a child")
        self._run = Runner(self.graph)

    def settle_shapes(self, input_types: Sequence[Type]) -> None:
        """Give the parameters the sizes that these inputs imply, and fill those that were waiting for them."""
        types = infer(self.graph, dict(zip(self._input_names, input_types)))
        for node in self.graph.variables:
            if node.name in self._parameters:
                self._parameters[node.name].shape = known_shape(types[Output(node)]) or None
                self._parameters[node.name]._finish_deferred_init()

    def weights(self, input_types: Sequence[Type] = ()) -> dict[str, NDArray]:
        if any(each._is_deferred for each in self._parameters.values()):
            self.settle_shapes(input_types)
        return {name: parameter.data() for name, parameter in self._parameters.items()}

    def __call__(self, *args: Any) -> Any:
        arrays = [each for each in flatten(args) if isinstance(each, NDArray)]
        weights = self.weights([type_of(each) for each in arrays])
        return _replace(self._result, Symbol, self._run(weights | dict(zip(self._input_names, arrays))))
