"""Running one graph many times."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from symbols.core.dims import Type
from symbols.core.errors import GraphError, inference_only, located, require, suggestion
from symbols.core.graph import Graph, Output
from symbols.core.infer import infer
from symbols.ndarray.ndarray import NDArray, as_ndarray, type_of

if TYPE_CHECKING:
    from symbols.runtime.tuned import Engine

__all__ = ["Executor"]


class Runner:
    """The one way in which executors, modules and hybridized blocks run their graph.

    From call to call an array may be replaced by another, of any shape, or be written to, which `version_of` shows.
    The results are the caller's to keep and to write to.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @cached_property
    def _engine(self) -> Engine:
        from symbols.runtime.tuned import Engine  # it imports numba, which building and exporting a model do not need

        return Engine(self._graph)

    def __call__(self, arrays: Mapping[str, NDArray], into: Sequence[NDArray] = ()) -> list[NDArray]:
        """The results are written to the arrays `into`, unless their shapes or types differ."""
        results = self._engine.run(arrays)
        if [(x.shape, x.dtype) for x in into] != [(x.shape, x.dtype) for x in results]:
            return [NDArray(result.copy()) for result in results]
        return [NDArray(result).copyto(target) for result, target in zip(results, into)]


class Executor:
    """A graph bound to arrays, as `Symbol.bind` returns it. Write to the arrays, and call `forward`."""

    def __init__(self, graph: Graph, arrays: Mapping[str, NDArray]) -> None:
        missing = [name for name in graph.input_names if name not in arrays]
        require(not missing, f"no array was given for {', '.join(map(repr, missing))}")
        self.arg_dict = {node.name: arrays[node.name] for node in graph.arguments if node.name in arrays}
        self.aux_dict = {node.name: arrays[node.name] for node in graph.auxiliary_states if node.name in arrays}
        self._graph, self._run = graph, Runner(graph)
        types = infer(graph, {name: type_of(array) for name, array in arrays.items()})
        self._output_types = [types[head] for head in graph.heads]
        self._outputs: list[NDArray] = []

    @property
    def arg_arrays(self) -> list[NDArray]:
        return list(self.arg_dict.values())

    @property
    def aux_arrays(self) -> list[NDArray]:
        return list(self.aux_dict.values())

    @property
    def outputs(self) -> list[NDArray]:
        """The results of the last run. As in MXNet, the next run overwrites them."""
        if not self._outputs:
            self._outputs = list(map(_zeros, self._output_types))
        return self._outputs

    @property
    def output_dict(self) -> dict[str, NDArray]:
        return {head.name: output for head, output in zip(self._graph.heads, self.outputs)}

    def forward(self, /, is_train: bool = False, **kwargs: Any) -> list[NDArray]:
        """Copies the given arrays to the arguments of those names, runs, and returns the outputs."""
        if is_train:
            raise inference_only("training")
        self.copy_params_from(kwargs)
        self._outputs = self._run(self.arg_dict | self.aux_dict, into=self._outputs)
        return list(self._outputs)

    def backward(self, *args: object, **kwargs: object) -> NoReturn:
        """Always an error."""
        raise inference_only("a gradient")

    def copy_params_from(
        self,
        arg_params: Mapping[str, Any],
        aux_params: Mapping[str, Any] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        for sources, targets in ((arg_params, self.arg_dict), (aux_params or {}, self.aux_dict)):
            for name, source in sources.items():
                if name in targets:
                    with located(repr(name)):
                        as_ndarray(source).copyto(targets[name])
                elif not allow_extra_params:
                    raise GraphError(f"no array is bound as {name!r}{suggestion(name, targets)}")

    def reshape(self, /, partial_shaping: bool = False, allow_up_sizing: bool = False, **kwargs: Any) -> Executor:
        """A new executor for inputs of these shapes. It shares the arrays whose shapes stay as they are."""
        bound = self.arg_dict | self.aux_dict
        for name in kwargs.keys() - bound.keys():
            raise GraphError(f"no array is bound as {name!r}{suggestion(name, bound)}")
        given = {name: Type(kwargs.get(name), np.dtype(array.dtype)) for name, array in bound.items()}
        infer(self._graph, given)
        changed = {name: each for name, each in given.items() if each.is_static and each.shape != bound[name].shape}
        for name in changed.keys() - kwargs.keys():
            is_label = name not in self._graph.input_names
            require(partial_shaping or is_label, f"the shape of {name!r} would change too; set partial_shaping")
        return Executor(self._graph, bound | {name: _zeros(each) for name, each in changed.items()})


def _zeros(tensor: Type) -> NDArray:
    return NDArray(np.zeros(tensor.static_shape, tensor.dtype))


def allocate(graph: Graph, given: Mapping[str, Type]) -> dict[str, NDArray]:
    """Zeros for every variable, given the types of some. One that only a label needs may stay unknown."""
    types, needed = infer(graph, given), set(graph.input_names)
    variables = {node.name: types[Output(node)] for node in graph.variables}
    return {name: _zeros(each) for name, each in variables.items() if each.is_static or name in needed}
