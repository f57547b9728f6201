"""Blocks that have a graph, and so can be hybridized, exported and converted."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from symbols import model, ndarray, symbol
from symbols.core.dims import FLOAT16, FLOAT32, Array, Type
from symbols.core.errors import require
from symbols.core.graph import Graph, Output
from symbols.core.infer import infer_dtypes
from symbols.dsl.nesting import as_list, flatten, nest_like
from symbols.formats.atomic import PathLike
from symbols.gluon.base import Block
from symbols.gluon.parameter import NotReadyError, ParameterDict
from symbols.gluon.tracing import Trace, outline, structure, types_in
from symbols.ndarray import NDArray
from symbols.symbol.building import substitute
from symbols.symbol.symbol import Group, Symbol, graph_of, output_of, ungrouped

__all__ = ["Block", "HybridBlock", "SymbolBlock"]


class HybridBlock(Block):
    """A subclass defines `hybrid_forward(F, x, ...)`, which is also given its own parameters by keyword.

    `F` is `mx.nd` or `mx.sym`, so the same code computes results and builds the graph that is exported.
    """

    _cached_trace: Trace | None = None
    _last_arguments: Any = None

    def register_child(self, block: Block, name: str | None = None) -> None:
        require(isinstance(block, HybridBlock), f"a HybridBlock cannot hold a {type(block).__name__}, which is not one")
        super().register_child(block, name)
        self._clear_cached_op()

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        self._active = active
        self._clear_cached_op()
        super().hybridize(active, **kwargs)

    def cast(self, dtype: Any) -> None:
        self._clear_cached_op()
        super().cast(dtype)

    def _clear_cached_op(self) -> None:
        self._cached_trace = None

    def hybrid_forward(self, F: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} should define hybrid_forward")

    def __call__(self, *args: Any) -> Any:
        if types_in(arguments := outline(args)):
            self._last_arguments = arguments
        return super().__call__(*args)

    def forward(self, *args: Any) -> Any:
        on_arrays, on_symbols = (any(isinstance(each, kind) for each in flatten(args)) for kind in (NDArray, Symbol))
        if on_arrays == on_symbols:
            raise TypeError(f"{type(self).__name__} takes NDArrays, or else Symbols")
        return self._forward_arrays(*args) if on_arrays else self._forward_symbols(*args)

    def _forward_arrays(self, *args: Any) -> Any:
        if self._active:
            return self._trace_for(outline(args))(*args)
        if any(each._is_deferred for each in self._reg_params.values()):
            self.infer_shape(*args)
            for each in self._reg_params.values():
                each._finish_deferred_init()
        return self.hybrid_forward(ndarray, *args, **{name: each.data() for name, each in self._reg_params.items()})

    def _forward_symbols(self, *args: Any) -> Any:
        variables = {name: each.var() for name, each in self._reg_params.items()}
        with self.name_scope():
            return self.hybrid_forward(symbol, *args, **variables)

    def _graph_input_names(self, count: int) -> list[str]:
        return ["data"] if count == 1 else [f"data{position}" for position in range(count)]

    def _trace_for(self, arguments: Any) -> Trace:
        if self._cached_trace is None or self._cached_trace.structure != structure(arguments):
            inputs = [symbol.var(name) for name in self._graph_input_names(len(types_in(arguments)))]
            self._cached_trace = Trace(self._forward_symbols, arguments, inputs, self.collect_params())
        return self._cached_trace

    def infer_shape(self, *args: Any) -> None:
        """Gives the parameters the shapes that these inputs imply."""
        self._trace_for(outline(args)).settle_shapes(types_in(outline(args)))

    def export(self, path: PathLike, epoch: int = 0, remove_amp_cast: bool = True) -> None:
        """Writes `path-symbol.json` and `path-0000.params`. The inputs are named `data`, or `data0`, `data1`..."""
        if self._cached_trace is None:
            raise NotReadyError("there is no graph to export until the block is hybridized and has run once")
        graph = self._cached_trace.graph
        model.save_checkpoint(path, epoch, Symbol(graph), *model.by_role(graph, self._cached_trace.weights()))


class SymbolBlock(HybridBlock):
    """A block made from a graph. Every variable but its `inputs` becomes a parameter of the same name."""

    def __init__(self, outputs: Any, inputs: Any, params: ParameterDict | None = None) -> None:
        super().__init__()
        self._prefix, self._params = "", ParameterDict("", params)
        self._outputs = ungrouped(outputs[0] if isinstance(outputs, list | tuple) and len(outputs) == 1 else outputs)
        self._graph = graph_of(Group(flatten(self._outputs)))
        fed = [output_of(each).node for each in flatten(ungrouped(inputs))]
        require(all(node.is_variable for node in fed), "the inputs of a SymbolBlock have to be variables")
        self._fed = [node.name for node in fed]
        types, read = infer_dtypes(self._graph, {}), set(self._graph.input_names) - set(self._fed)
        for node in (*self._graph.arguments, *self._graph.auxiliary_states):
            if node.name in read and self.params._find(node.name) is None:
                dtype, trained = types[Output(node)].dtype.type, node not in self._graph.auxiliary
                self.params.get(node.name, dtype=dtype, allow_deferred_init=True, differentiable=trained)
        # `save_parameters` leaves out the letters with which all the names start.
        common = len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*self.params))))
        self._reg_params = {name[common:]: each for name, each in self.params.items()}

    @staticmethod
    def imports(
        symbol_file: PathLike,
        input_names: str | Sequence[str],
        param_file: PathLike | None = None,
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
    ) -> SymbolBlock:
        """A block from the files of a checkpoint, such as `export` writes."""
        block = SymbolBlock(symbol.load(symbol_file), [symbol.var(name) for name in as_list(input_names)])
        if param_file is not None:
            block.params.load(param_file, ctx, allow_missing, ignore_extra, cast_dtype=True, dtype_source="saved")
        return block

    def cast(self, dtype: Any) -> None:
        """As in the layer, the weights of a BatchNorm do not go below float32."""
        self._clear_cached_op()
        precise = {source.name for node in self._graph.steps if node.op.auxiliary for source in node.inputs[1:]}
        for name, parameter in self.params.items():
            parameter.cast(FLOAT32.type if name in precise and np.dtype(dtype) == FLOAT16 else dtype)

    def _graph_input_names(self, count: int) -> list[str]:
        require(count == len(self._fed), f"the block takes the inputs {self._fed}, and was given {count}")
        return self._fed

    def _forward_arrays(self, *args: Any) -> Any:
        return self._trace_for(outline(args))(*args)

    def _forward_symbols(self, *args: Any) -> Any:
        # A variable whose parameter has no shape yet stays as it is, since it may declare one.
        given = {name: each.var() for name, each in self.params.items() if each.shape}
        given |= zip(self._graph_input_names(len(flatten(args))), flatten(args))
        replacements = {
            Output(node): output_of(given[node.name]) for node in self._graph.variables if node.name in given
        }
        return nest_like(self._outputs, Symbol(substitute(self._graph, replacements)))

    def export(self, path: PathLike, epoch: int = 0, remove_amp_cast: bool = True) -> None:
        if self._cached_trace is None:
            self._trace_for([Type() for _ in self._fed])
        super().export(path, epoch)


def trace(block: HybridBlock, input_types: Sequence[Type] | None) -> tuple[Graph, dict[str, Array], list[str]]:
    """A block's graph, its weights by name, and its inputs' names in the order of a call. It need not be hybridized.

    With no `input_types` it takes those of the last call, and the graph's inputs declare their shapes and types.
    """
    last = types_in(block._last_arguments)
    if input_types is None and not last:
        raise NotReadyError("the inputs of the block are not known: give a list of their shapes, or run it once")
    types = last if input_types is None else input_types
    names = list(block._graph_input_names(len(types)))
    inputs = [
        symbol.var(name, shape=each.static_shape, dtype=each.dtype) if input_types is None else symbol.var(name)
        for name, each in zip(names, types)
    ]
    # The last call shows how the inputs are nested, and what an overriding `__call__` adds to them.
    function, arguments = (block.forward, block._last_arguments) if len(types) == len(last) else (block, types)
    traced = Trace(function, arguments, inputs, block.collect_params())
    return traced.graph, {name: np.asarray(each) for name, each in traced.weights(types).items()}, names
