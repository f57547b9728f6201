"""The graph type that scripts handle."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from symbols.context import Context
from symbols.core.dims import DTYPES, Size, Type
from symbols.core.errors import GraphError, require, suggestion
from symbols.core.graph import Graph, Node, Output
from symbols.core.infer import infer, infer_dtypes
from symbols.dsl.annotations import as_listed, as_stored, with_scope
from symbols.dsl.functions import Call
from symbols.dsl.tensor import Tensor
from symbols.executor import Executor, allocate
from symbols.formats.atomic import PathLike, replacing
from symbols.formats.symbol_json import format_graph, parse_graph, read_graph
from symbols.ndarray.ndarray import NDArray, as_ndarray, independent
from symbols.runtime.reference import evaluate
from symbols.symbol.building import make_node, substitute

Inferred: TypeAlias = tuple[Any, Any, Any]
"""A list each for the arguments, the outputs and the auxiliary states."""


class Symbol(Tensor):
    """One or more tensors, with the graph that computes them."""

    _broadcasts = False

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @staticmethod
    def _apply(call: Call) -> Symbol:
        return Symbol(Graph(make_node(call, output_of).outputs))

    def __repr__(self) -> str:
        names = ", ".join(head.node.name for head in self._graph.heads)
        return f"<Symbol {self.name}>" if self.name is not None else f"<Symbol group [{names}]>"

    def __bool__(self) -> NoReturn:
        raise GraphError("a Symbol has no value yet, so it is neither true nor false; use `where` or `contrib.cond`")

    def __reduce__(self) -> tuple[Callable[[str], Symbol], tuple[str]]:
        return load_json, (self.tojson(),)

    def astype(self, dtype: Any, **kwargs: Any) -> Symbol:
        return self._call("cast", self, dtype=dtype, **kwargs)

    # Its outputs

    def __len__(self) -> int:
        return len(self._graph.heads)

    def __iter__(self) -> Iterator[Symbol]:
        return map(symbol_of, self._graph.heads)

    def __getitem__(self, index: int | slice | str) -> Symbol:
        """An output by its position or name, or several by a slice. This does not index into a tensor."""
        heads = self._graph.heads
        if isinstance(index, str):
            found = {head for head in heads if head.name == index}
            if not found:
                raise GraphError(f"there is no output {index!r}{suggestion(index, self.list_outputs())}")
            require(len(found) == 1, f"{len(found)} outputs have the name {index!r}")
            return symbol_of(*found)
        if not isinstance(index, int | np.integer | slice):
            raise TypeError("indexing a Symbol chooses among its outputs; use `slice` or `slice_axis` on a tensor")
        return symbol_of(*heads[index]) if isinstance(index, slice) else symbol_of(heads[index])

    def get_internals(self) -> Symbol:
        """Every tensor of the graph, as a group."""
        return Symbol(Graph(output for node in self._graph.nodes for output in node.outputs))

    def get_children(self) -> Symbol | None:
        """The inputs of the nodes that give the outputs."""
        sources = [source for node in self._head_nodes() for source in node.inputs]
        return symbol_of(*sources) if sources else None

    def list_outputs(self) -> list[str]:
        return [head.name for head in self._graph.heads]

    def _head_nodes(self) -> list[Node]:
        return list(dict.fromkeys(head.node for head in self._graph.heads))

    # Its inputs

    def list_inputs(self) -> list[str]:
        """The arguments and auxiliary states together."""
        return [node.name for node in self._graph.variables]

    def list_arguments(self) -> list[str]:
        return [node.name for node in self._graph.arguments]

    def list_auxiliary_states(self) -> list[str]:
        return [node.name for node in self._graph.auxiliary_states]

    def _by_name(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Values for inputs, given in the order of the arguments or by name. `None` says nothing."""
        names = self.list_inputs()
        require(len(args) <= len(self._graph.arguments), f"there are only the arguments {self.list_arguments()}")
        for name in kwargs.keys() - names:
            raise GraphError(f"there is no input {name!r}{suggestion(name, names)}")
        given = dict(zip(self.list_arguments(), args)) | dict(kwargs)
        return {name: value for name, value in given.items() if value is not None}

    def __call__(self, /, *args: Symbol, name: str | None = None, **kwargs: Symbol) -> Symbol:
        """A copy that reads the given symbols in place of some of its variables."""
        given = self._by_name(args, kwargs)
        replacements = {
            Output(node): output_of(given[node.name]) for node in self._graph.variables if node.name in given
        }
        return Symbol(substitute(self._graph, replacements, lambda old: name if name and old == self.name else old))

    # Attributes

    @property
    def name(self) -> str | None:
        """The name of its node; a group has none."""
        nodes = self._head_nodes()
        return nodes[0].name if len(nodes) == 1 else None

    def attr(self, key: str) -> str | None:
        return self.list_attr().get(key)

    def list_attr(self) -> dict[str, str]:
        nodes = self._head_nodes()
        return as_listed(nodes[0].attrs) if len(nodes) == 1 else {}

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """The attributes of every node that has some, by the node's name."""
        return {node.name: as_listed(node.attrs) for node in self._graph.nodes if node.attrs}

    def _set_attr(self, **kwargs: str) -> None:
        """Private in MXNet too, but many scripts call it to annotate a node after it is made."""
        for node in self._head_nodes():
            node.attrs.update(as_stored(kwargs))
            vars(node).pop("op", None)  # parsed from the old attributes

    # Inference

    def _report(self, types: Mapping[Output, Type], describe: Callable[[Type], Any]) -> Inferred:
        arguments, states = (map(Output, nodes) for nodes in (self._graph.arguments, self._graph.auxiliary_states))
        described = [[describe(types[each]) for each in group] for group in (arguments, self._graph.heads, states)]
        return described[0], described[1], described[2]

    def _infer(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[Output, Type]:
        return infer(self._graph, {name: declared_type(shape) for name, shape in self._by_name(args, kwargs).items()})

    def infer_shape(self, /, *args: Any, **kwargs: Any) -> Inferred:
        """The shapes of the arguments, outputs and auxiliary states, given those of some inputs.

        If one stays unknown, this warns and returns three `None`s.
        """
        types = self._infer(args, kwargs)
        tensors = (*map(Output, self._graph.variables), *self._graph.heads)
        if unknown := [tensor.name for tensor in tensors if not types[tensor].is_static]:
            warnings.warn(f"cannot work out the shape of {', '.join(unknown[:10])}", stacklevel=2)
            return None, None, None
        return self._report(types, known_shape)

    def infer_shape_partial(self, /, *args: Any, **kwargs: Any) -> Inferred:
        """Like `infer_shape`, with 0 for an unknown size and `()` for an unknown rank."""
        return self._report(self._infer(args, kwargs), known_shape)

    def infer_type(self, /, *args: Any, **kwargs: Any) -> Inferred:
        """The element types of the arguments, outputs and auxiliary states. One that nothing fixes is float32."""
        given = {name: declared_type(None, dtype) for name, dtype in self._by_name(args, kwargs).items()}
        return self._report(infer_dtypes(self._graph, given), lambda each: each.dtype.type)

    infer_type_partial = infer_type

    # Files

    def tojson(self, remove_amp_cast: bool = True) -> str:
        """The graph in MXNet's format. Casts are always kept."""
        return format_graph(self._graph)

    def save(self, fname: PathLike, remove_amp_cast: bool = True) -> None:
        with replacing(fname) as file:
            file.write(self.tojson().encode())

    # Running

    def eval(self, /, ctx: Context | None = None, **kwargs: NDArray) -> list[NDArray]:
        """Runs once. The auxiliary states are given by name too, and the label of a loss head may be left out."""
        arrays = {name: np.asarray(as_ndarray(x)) for name, x in kwargs.items()}
        return independent(evaluate(self._graph, arrays), arrays.values())

    def bind(
        self,
        ctx: Context | None,
        args: Mapping[str, NDArray] | Sequence[NDArray],
        args_grad: object = None,
        grad_req: object = "write",
        aux_states: Mapping[str, NDArray] | Sequence[NDArray] | None = None,
        group2ctx: object = None,
        shared_exec: object = None,
    ) -> Executor:
        """An executor that reads these arrays, given by name or in order, each time it runs."""
        arrays = _named(args, self.list_arguments(), "args")
        return Executor(self._graph, arrays | _named(aux_states or {}, self.list_auxiliary_states(), "aux_states"))

    def simple_bind(
        self,
        ctx: Context | None = None,
        grad_req: object = "write",
        type_dict: Mapping[str, Any] | None = None,
        stype_dict: object = None,
        group2ctx: object = None,
        shared_arg_names: object = None,
        shared_exec: object = None,
        shared_buffer: object = None,
        **kwargs: Sequence[int],
    ) -> Executor:
        """An executor with arrays of zeros for all inputs, given the shapes of some. Other names are passed over."""
        dtypes = type_dict or {}
        given = {name: declared_type(kwargs.get(name), dtypes.get(name)) for name in {*kwargs, *dtypes}}
        return Executor(self._graph, allocate(self._graph, given))


def _named(arrays: Mapping[str, NDArray] | Sequence[NDArray], names: list[str], what: str) -> dict[str, NDArray]:
    if not isinstance(arrays, Mapping):
        require(len(arrays) == len(names), f"{what} has {len(arrays)} arrays, and the graph takes {len(names)}")
        arrays = dict(zip(names, arrays))
    bound = {name: arrays[name] for name in names if name in arrays}
    for name, array in bound.items():
        if not isinstance(array, NDArray):  # a write to anything else would go unseen by the executor
            raise TypeError(f"{name!r} has to be bound to an NDArray, not to {type(array).__name__}")
    return bound


def declared_type(shape: Iterable[int] | None, dtype: Any = None) -> Type:
    """A type from a shape as scripts write it, where 0 is an unknown size."""
    dims = [int(dim) if dim > 0 else Size() for dim in shape or ()]
    return Type(dims or None, None if dtype is None else np.dtype(dtype))


def known_shape(tensor: Type) -> tuple[int, ...]:
    """The inverse of `declared_type`."""
    return tuple(dim if isinstance(dim, int) else 0 for dim in tensor.shape) if tensor.has_shape else ()


def graph_of(symbol: Symbol) -> Graph:
    """The nodes behind a symbol, as the engine and the converter take them."""
    if not isinstance(symbol, Symbol):
        raise TypeError(f"a Symbol is needed, not {type(symbol).__name__}")
    return symbol._graph


def output_of(symbol: Symbol) -> Output:
    heads = graph_of(symbol).heads
    require(len(heads) == 1, f"a symbol with {len(heads)} outputs stands where one is needed")
    return heads[0]


def symbol_of(*outputs: Output) -> Symbol:
    return Symbol(Graph(outputs))


def ungrouped(nested: Any) -> Any:
    """Symbols in nested lists and tuples, as lists alone, in which each has one output."""
    if isinstance(nested, list | tuple):
        return [ungrouped(each) for each in nested]
    return list(nested) if isinstance(nested, Symbol) and len(nested) > 1 else nested


def var(
    name: str,
    attr: Mapping[str, str] | None = None,
    shape: Sequence[int] | None = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: Any = None,
    init: Any = None,
    stype: str | None = None,
    **kwargs: Any,
) -> Symbol:
    """An input or a weight. Other keywords are annotations, and are written like `__layout__`."""
    if not isinstance(name, str):
        raise TypeError(f"the name of a variable is text, not {type(name).__name__}")
    for key in kwargs:
        require(key.startswith("__") and key.endswith("__"), f"annotation {key!r} should be written '__{key}__'")
    require(dtype is None or np.dtype(dtype) in DTYPES, f"MXNet has no arrays of {dtype}")
    declared = {
        "__shape__": shape,
        "__dtype__": None if dtype is None else DTYPES.index(np.dtype(dtype)),
        "__init__": init.dumps() if hasattr(init, "dumps") else init,
        "__lr_mult__": lr_mult,
        "__wd_mult__": wd_mult,
        "__storage_type__": stype and 0,  # every array here is dense
    }
    attrs = {**(attr or {}), **{key: value for key, value in declared.items() if value is not None}, **kwargs}
    return symbol_of(Output(Node(name, attrs=with_scope(attrs))))


Variable = var


def Group(symbols: Iterable[Symbol]) -> Symbol:
    """One symbol with the outputs of all."""
    heads = [head for each in symbols for head in graph_of(each).heads]
    require(heads, "a group needs at least one symbol")
    return symbol_of(*heads)


def load(fname: PathLike) -> Symbol:
    """Reads a symbol JSON file, of any version of MXNet."""
    return Symbol(read_graph(fname))


def load_json(json_str: str) -> Symbol:
    """`load`, from the text of such a file."""
    return Symbol(parse_graph(json_str))
