"""Blocks: Python classes that hold weights and other blocks.

Some members with an underscore, such as `_children`, keep MXNet's names because published model code uses them.
"""

from __future__ import annotations

import contextlib
import re
import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from itertools import takewhile
from typing import Any, Self

import numpy as np

from symbols import model, ndarray, symbol
from symbols.dims import FLOAT16, FLOAT32, Array, Type
from symbols.dsl.nesting import as_list, flatten, nest_like
from symbols.errors import located, require
from symbols.gluon.parameter import NotReadyError, Parameter, ParameterDict, load_values
from symbols.gluon.summary import Summary
from symbols.gluon.tracing import Trace, outline, structure, types_in
from symbols.graph import Graph, Output
from symbols.infer import infer_dtypes
from symbols.io.atomic import PathLike
from symbols.name import NameManager, Prefix, choose_name
from symbols.ndarray import NDArray
from symbols.symbol.building import substitute
from symbols.symbol.symbol import Group, Symbol, graph_of, output_of, ungrouped

__all__ = ["Block", "HybridBlock", "SymbolBlock"]

_enclosing = ContextVar["Block | None"]("block", default=None)


class Hook:
    """A function that is called around a block's `forward`, until it is detached or its `with` ends."""

    def __init__(self, hooks: list[Hook], function: Callable[..., Any]) -> None:
        self._hooks, self.function = hooks, function
        hooks.append(self)

    def detach(self) -> None:
        if self in self._hooks:
            self._hooks.remove(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()


class Block:
    """A subclass defines `forward`. The blocks and parameters that it assigns to attributes become its own.

    `params` is another block's `collect_params()`, whose weights it is to share.
    """

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        parent = _enclosing.get()
        self._opens_scope = prefix != ""
        if prefix is None:
            prefix = (choose_name if parent is None else parent._child_names.get)(None, self._alias()) + "_"
        if params is not None:
            self._params = ParameterDict(params.prefix, params)
        elif parent is not None:
            self._params = ParameterDict(parent.params.prefix + prefix, parent.params._shared)
        else:
            self._params = ParameterDict(prefix)
        self._prefix = prefix if parent is None else parent.prefix + prefix
        self._child_names = NameManager()
        self._children = OrderedDict[str, Any]()
        self._reg_params: dict[str, Parameter] = {}
        self._forward_pre_hooks: list[Hook] = []
        self._forward_hooks: list[Hook] = []
        self._active = False

    def __repr__(self) -> str:
        children = "".join(textwrap.indent(f"({name}): {each!r}\n", "  ") for name, each in self._children.items())
        return f"{type(self).__name__}({self._repr_settings()}" + (f"\n{children})" if children else ")")

    def _repr_settings(self) -> str:
        """What `repr` shows of a layer's configuration."""
        return ""

    def __setattr__(self, name: str, value: Any) -> None:
        existing = vars(self).get(name)
        for kind in (Block, Parameter):
            if isinstance(existing, kind) and not isinstance(value, kind):
                raise TypeError(f"{name!r} is a {kind.__name__}, and cannot become a {type(value).__name__}")
        if isinstance(value, Block):
            self.register_child(value, name)
        elif isinstance(value, Parameter):
            self._reg_params[name] = value
        super().__setattr__(name, value)

    # Names

    def _alias(self) -> str:
        """The word that its automatic prefix is made from."""
        return type(self).__name__.lower()

    @property
    def prefix(self) -> str:
        return self._prefix

    @property
    def name(self) -> str:
        return self._prefix.removesuffix("_")

    @contextlib.contextmanager
    def name_scope(self) -> Iterator[None]:
        """Blocks and nodes that are made inside have this block's prefix before their names."""
        if not self._opens_scope:
            yield
            return
        token = _enclosing.set(self)
        try:
            with Prefix(self.prefix):
                yield
        finally:
            _enclosing.reset(token)

    # Children

    def register_child(self, block: Block, name: str | None = None) -> None:
        self._children[str(len(self._children)) if name is None else name] = block

    def apply(self, fn: Callable[[Any], object]) -> Self:
        """Calls `fn` on every block within this one, and last on this one."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Makes hybrid blocks run as one graph. MXNet's options are accepted and change nothing."""
        for child in self._children.values():
            child.hybridize(active, **kwargs)

    # Parameters

    @property
    def params(self) -> ParameterDict:
        """Its own parameters, without its children's."""
        return self._params

    def collect_params(self, select: str | None = None) -> ParameterDict:
        """Its parameters and its children's, by their prefixed names; with `select`, those that match that pattern."""
        collected = ParameterDict(self._params.prefix)
        collected.update({name: each for name, each in self.params.items() if re.match(select or "", name)})
        for child in self._children.values():
            collected.update(child.collect_params(select))
        return collected

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """Its parameters and its children's, by their paths of attributes, such as `features.0.weight`."""
        start = f"{prefix}." if prefix else ""
        collected = {start + self._saved_name(name): each for name, each in self._reg_params.items()}
        for name, child in self._children.items():
            collected |= child._collect_params_with_prefix(start + name)
        return collected

    def _saved_name(self, attribute: str) -> str:
        return attribute

    def initialize(self, init: Any = None, ctx: Any = None, verbose: bool = False, force_reinit: bool = False) -> None:
        """`init`, by default `Uniform()`, fills the parameters that have no initializer of their own."""
        self.collect_params().initialize(init, ctx, verbose, force_reinit)

    def cast(self, dtype: Any) -> None:
        for each in (*self._children.values(), *self.params.values()):
            each.cast(dtype)

    def reset_ctx(self, ctx: Any) -> None:
        """Does nothing: there is one device."""

    def save_parameters(self, filename: PathLike, deduplicate: bool = False) -> None:
        """Saves the weights under their paths of attributes. With `deduplicate`, a shared one is saved once."""
        parameters = self._collect_params_with_prefix()
        if deduplicate:
            parameters = {name: each for each, name in {each: name for name, each in parameters.items()}.items()}
        ndarray.save(filename, {name: each.data() for name, each in parameters.items()})

    def save_params(self, filename: PathLike) -> None:
        """Saves the weights under their prefixed names, less this block's prefix."""
        self.collect_params().save(filename, strip_prefix=self.prefix)

    def load_parameters(
        self,
        filename: PathLike,
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Loads what `save_parameters`, `save_params` or `export` wrote. The names in the file show which it was."""
        arrays = model.untagged(model.load_named(filename))
        by_path, prefixed = self._collect_params_with_prefix(), self.collect_params()
        stripped = {name.removeprefix(self.prefix): each for name, each in prefixed.items()}
        schemes = [by_path, stripped] if any("." in name for name in arrays) else [stripped, by_path]
        parameters = max([*schemes, dict(prefixed)], key=lambda scheme: len(scheme.keys() & arrays.keys()))
        with located(filename):
            load_values(parameters, arrays, allow_missing, ignore_extra, cast_dtype, dtype_source)

    load_params = load_parameters

    # Running

    def register_forward_pre_hook(self, hook: Callable[[Any, Any], object]) -> Hook:
        """Has `hook(block, inputs)` called before each `forward`."""
        return Hook(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[[Any, Any, Any], object]) -> Hook:
        """Has `hook(block, inputs, outputs)` called after each `forward`."""
        return Hook(self._forward_hooks, hook)

    def __call__(self, *args: Any) -> Any:
        for hook in self._forward_pre_hooks:
            hook.function(self, args)
        outputs = self.forward(*args)
        for hook in self._forward_hooks:
            hook.function(self, args, outputs)
        return outputs

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} should define forward")

    def summary(self, *inputs: Any) -> None:
        """Runs once, and prints each layer with the shapes of its outputs and its number of weights."""
        table, blocks = Summary(inputs), list[Block]()
        self.apply(blocks.append)
        with contextlib.ExitStack() as undo:
            for block in set(blocks):
                undo.callback(setattr, block, "_active", block._active)
                block._active = False
                if not isinstance(block, Container):
                    undo.enter_context(block.register_forward_hook(table))
            self(*inputs)
        print(table)


class Container(Block):
    """A block that is a list of others."""

    def add(self, *blocks: Block) -> None:
        for block in blocks:
            self.register_child(block)

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._children.values())

    def __getitem__(self, key: int | slice) -> Any:
        """One block or, for a slice, a new container that shares some."""
        if not isinstance(key, slice):
            return list(self)[key]
        part = type(self)(prefix=self._prefix)
        part.add(*list(self)[key])
        return part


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
        if any(each.is_deferred for each in self._reg_params.values()):
            self.infer_shape(*args)
            for each in self._reg_params.values():
                each.finish_deferred_init()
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


def trace(block: HybridBlock, input_types: Sequence[Type] | None) -> tuple[Graph, dict[str, Array]]:
    """A block's graph, with inputs named as `export` names them, and its weights by name. It need not be hybridized.

    With no `input_types` it takes those of the last call, and the graph's inputs declare their shapes and types.
    """
    if not isinstance(block, HybridBlock):
        raise TypeError(f"only a HybridBlock has a graph, and {type(block).__name__} is not one")
    last = types_in(block._last_arguments)
    if input_types is None and not last:
        raise NotReadyError("the inputs of the block are not known: give their shapes, or run it once")
    types = last if input_types is None else input_types
    declared = [{"shape": each.shape, "dtype": each.dtype} if input_types is None else {} for each in types]
    inputs = [symbol.var(name, **each) for name, each in zip(block._graph_input_names(len(types)), declared)]
    # The last call shows how the inputs are nested, and what an overriding `__call__` adds to them.
    function, arguments = (block.forward, block._last_arguments) if len(types) == len(last) else (block, types)
    traced = Trace(function, arguments, inputs, block.collect_params())
    return traced.graph, {name: np.asarray(each) for name, each in traced.weights(types).items()}
