"""Traverses an ONNX model: checks each node, expands functions, and calls the importer's function for the rest."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import onnx
from onnx import helper, numpy_helper

from mx2onnx.importer.context import Context, Traced
from mx2onnx.importer.registry import OPSETS, dtype_of, function_for
from mx2onnx.importer.tensor import Tensor
from mx2onnx.ir.opsets import schema
from mx2onnx.ir.protos import type_proto
from symbols.core import limits
from symbols.core.dims import Array, DType, Size, Type
from symbols.core.errors import FileError, GraphError, UnsupportedError, located, require
from symbols.formats.atomic import is_utf8

_STANDARD = ("", "ai.onnx")
_MISDEFINED = ("Bernoulli",)  # ONNX's function definition swaps the probabilities of 0 and 1


@dataclass
class _Frame:
    """The tensors and attributes that are visible to the nodes of one graph or function."""

    opset: int
    tensors: ChainMap[str, Tensor] = field(default_factory=ChainMap)
    attributes: Mapping[str, onnx.AttributeProto] = field(default_factory=dict)
    absent: set[str] = field(default_factory=set)
    """The inputs of a function that its caller left out."""
    depth: int = 0

    def find(self, name: str) -> Tensor:
        require(name in self.tensors, f"tensor {name!r} is used before it is defined")
        return self.tensors[name]

    def __getitem__(self, name: str) -> Tensor:
        if self.find(name).may_lose_axes:
            raise UnsupportedError("the result of a Squeeze without axes, whose rank depends on dynamic sizes")
        return self.tensors[name]


@dataclass
class Body:
    """An attribute that is a graph. Calling it imports its nodes into the current graph; see `Context.trace`."""

    proto: onnx.GraphProto
    _reader: Reader
    _frame: _Frame

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        names = [each.name for each in self.proto.input]
        require(len(inputs) == len(names), f"the subgraph has {len(names)} inputs, but {len(inputs)} are expected")
        saved = {name: self._reader.constant(proto, name) for name, proto in _initializers(self.proto).items()}
        frame = replace(self._frame, tensors=self._frame.tensors.new_child(saved | dict(zip(names, inputs))))
        return self._reader.run(self.proto.node, [each.name for each in self.proto.output], frame)


class Reader:
    def __init__(self, model: onnx.ModelProto, folder: Path) -> None:
        self.model, self.folder = model, folder
        interface = [each.name for each in (*fed_inputs(model.graph), *model.graph.output)]
        computed = [name for node in model.graph.node for name in node.output]
        self.g = Context(interface, [*_initializers(model.graph), *computed])
        self._functions = {(each.domain, each.name, each.overload): each for each in model.functions}
        self._unsupported: dict[str, list[str]] = {}

    def read(self) -> Traced:
        """Import the model's graph. Everything that is not supported is listed in one error."""
        graph, opset = self.model.graph, _opset(self.model.opset_import, OPSETS[-1])
        if opset not in OPSETS:
            raise UnsupportedError(
                f"the model has opset {opset}; convert it to an opset from {OPSETS[0]} to {OPSETS[-1]}"
            )
        frame, sizes, types = _Frame(opset), dict[str, Size](), {}
        for each in fed_inputs(graph):
            with self._collecting(f"input {each.name!r}"):
                types[each.name] = _declared_type(each, sizes)

        def body(*inputs: Tensor) -> list[Tensor]:
            frame.tensors.update(zip(types, inputs))
            for name, proto in _initializers(graph).items():
                with self._collecting(f"initializer {name!r}"):
                    frame.tensors[name] = self.constant(proto, name)
            for node in graph.node:
                with self._collecting(_describe(node)):
                    for problem in self._unknown_operators([node], opset):
                        self._unsupported.setdefault(problem, []).append(_describe(node))
                    if not self._unsupported or self._can_try(node, frame):
                        self._node(node, frame)
            if self._unsupported:
                lines = [f"\n  {what}: {_summary(where)}" for what, where in self._unsupported.items()]
                raise UnsupportedError("these parts of the model cannot be imported:" + "".join(lines))
            return [frame.find(each.name) for each in graph.output]

        return self.g.trace(list(types.values()), body, list(types))

    def run(self, nodes: Iterable[onnx.NodeProto], outputs: Iterable[str], frame: _Frame) -> list[Tensor]:
        """Import a subgraph or a function."""
        prefix = self.g.prefix
        for node in nodes:
            self._node(node, frame, prefix + "/")
        self.g.prefix = prefix
        return [frame[name] for name in outputs]

    def constant(self, proto: onnx.TensorProto | onnx.SparseTensorProto, name: str) -> Tensor:
        return self.g.named(self.g.constant(self._array(proto)), name)

    def _node(self, node: onnx.NodeProto, frame: _Frame, prefix: str = "") -> None:
        self.g.prefix = prefix + next(filter(None, node.output), node.op_type)
        try:
            results = self._results(_resolved(node, frame), frame)
        except GraphError:
            with located(_describe(node)):
                raise
        for name in filter(None, node.output):
            if name not in results:
                raise UnsupportedError(f"{node.op_type}: output {list(node.output).index(name)}")
            frame.tensors[name] = self.g.named(results[name], prefix + name)

    def _results(self, node: onnx.NodeProto, frame: _Frame) -> dict[str, Tensor]:
        inputs = [frame[name] if name else None for name in node.input]
        if local := self._functions.get((node.domain, node.op_type, node.overload)):
            return self._expand(local, node, inputs, local.attribute_proto, frame)
        if node.domain or not is_importable(node.op_type, frame.opset):
            raise UnsupportedError(_operator_name(node))
        definition = schema(node.op_type, frame.opset)
        defaults = [each.default_value for each in definition.attributes.values() if each.default_value.type]
        types = {name: type_proto(x.type, lambda _: None) for name, x in zip(node.input, inputs) if x is not None}
        dtypes = _inferred_dtypes(definition, node, types, frame.opset)
        if not function_for(node.op_type, frame.opset):
            body, opset = _definition(definition, node, types, frame.opset)
            return self._expand(body, node, inputs, defaults, replace(frame, opset=opset))
        try:
            values = {each.name: self._attribute(each, frame) for each in (*defaults, *node.attribute)}
            results = self.g.node(node.op_type, *inputs, opset=frame.opset, outputs=len(node.output), **values)
        except UnsupportedError:
            with located(node.op_type):
                raise
        return {name: self.g.cast(x, dtypes.get(name, x.dtype)) for name, x in zip(node.output, results)}

    def _expand(
        self,
        function: onnx.FunctionProto,
        node: onnx.NodeProto,
        inputs: Sequence[Tensor | None],
        defaults: Iterable[onnx.AttributeProto],
        caller: _Frame,
    ) -> dict[str, Tensor]:
        require(caller.depth < limits.NESTING, f"functions call one another more than {limits.NESTING} deep")
        given = {name: x for name, x in zip(function.input, inputs) if x is not None}
        attributes = {each.name: each for each in (*defaults, *node.attribute)}
        absent = set(function.input) - given.keys()
        frame = _Frame(
            _opset(function.opset_import, caller.opset), ChainMap(given), attributes, absent, caller.depth + 1
        )
        wanted = {name: formal for name, formal in zip(node.output, function.output) if name}
        return dict(zip(wanted, self.run(function.node, wanted.values(), frame)))

    def _attribute(self, proto: onnx.AttributeProto, frame: _Frame) -> object:
        value = helper.get_attribute_value(proto)
        if isinstance(value, onnx.GraphProto):
            return Body(value, self, frame)
        if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
            return self._array(value)
        if isinstance(value, list):
            return tuple(each.decode(errors="replace") if isinstance(each, bytes) else each for each in value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def _array(self, proto: onnx.TensorProto | onnx.SparseTensorProto) -> Array:
        if isinstance(proto, onnx.SparseTensorProto):
            raise UnsupportedError("a sparse tensor")
        dtype_of(proto.data_type)
        if proto.external_data and not is_utf8(self.folder):
            raise FileError(f"onnx cannot read external data in {self.folder}, since that name is not UTF-8; rename it")
        try:
            return numpy_helper.to_array(proto, str(self.folder))
        except (OSError, ValueError, onnx.checker.ValidationError) as error:
            raise FileError(f"the content of {proto.name!r} cannot be read: {error}") from error

    @contextmanager
    def _collecting(self, place: str) -> Iterator[None]:
        """Record an `UnsupportedError` instead of raising it, so that all of them can be reported together."""
        try:
            yield
        except UnsupportedError as error:
            self._unsupported.setdefault(str(error), []).append(place)

    def _can_try(self, node: onnx.NodeProto, frame: _Frame) -> bool:
        """After an error, whether a node can still be imported in order to check its attributes."""
        is_plain = not _subgraphs(node) and not self._unknown_operators([node], frame.opset)
        return is_plain and all(name in frame.tensors for name in node.input if name)

    def _unknown_operators(self, nodes: Iterable[onnx.NodeProto], opset: int) -> list[str]:
        """The operators that cannot be imported among the nodes, their subgraphs and the functions that they call."""
        pending, unseen, unknown = list(nodes), dict(self._functions), dict[str, None]()
        while pending:
            node = pending.pop()
            pending += [inner for graph in _subgraphs(node) for inner in graph.node]
            key = (node.domain, node.op_type, node.overload)
            if key in self._functions:
                pending += unseen.pop(key).node if key in unseen else []
            elif node.domain not in _STANDARD or not is_importable(node.op_type, opset):
                unknown[_operator_name(node)] = None
        return list(unknown)


def is_importable(op_type: str, opset: int) -> bool:
    """Whether an operator of the standard is in the table, or has a definition that can be expanded."""
    if not onnx.defs.has(op_type, opset) or op_type in _MISDEFINED:
        return False
    definition: Any = schema(op_type, opset)
    on_tensors = all(any(kind.startswith("tensor") for kind in each.types) for each in definition.inputs)
    return bool(function_for(op_type, opset) or (definition.all_function_opset_versions and on_tensors))


def fed_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """The inputs that have no initializer. Old files also list their weights as inputs."""
    saved = _initializers(graph)
    return [each for each in graph.input if each.name not in saved]


def _declared_type(info: onnx.ValueInfoProto, sizes: dict[str, Size]) -> Type:
    if not info.type.HasField("tensor_type"):
        raise UnsupportedError(f"a value of {info.type.WhichOneof('value')}".replace("_", " "))
    tensor = info.type.tensor_type
    dtype = dtype_of(tensor.elem_type)
    if not tensor.HasField("shape"):
        raise UnsupportedError("a tensor of unknown rank")

    def size(dim: onnx.TensorShapeProto.Dimension) -> int | Size:
        if dim.HasField("dim_value") and dim.dim_value >= 0:
            return dim.dim_value
        # Some converters call every dynamic axis "?" or "None", which does not make them equal.
        is_named = dim.dim_param.isidentifier() and dim.dim_param != "None"
        return sizes.setdefault(dim.dim_param, Size(dim.dim_param)) if is_named else Size()

    return Type(map(size, tensor.shape.dim), dtype, repr(info.name))


def _inferred_dtypes(
    definition: onnx.defs.OpSchema, node: onnx.NodeProto, types: dict[str, onnx.TypeProto], opset: int
) -> dict[str, DType]:
    """Let ONNX check a node against its schema, and return the element types of the outputs."""
    if _subgraphs(node):  # ONNX cannot check a subgraph without the graph around it
        return {}
    try:
        inferred = onnx.shape_inference.infer_node_outputs(
            definition, node, types | {"": onnx.TypeProto()}, opset_imports=[helper.make_opsetid("", opset)]
        )
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError) as error:
        raise GraphError(str(error)) from error
    codes = {name: each.tensor_type.elem_type for name, each in inferred.items() if name}
    return {name: dtype_of(code) for name, code in codes.items() if code}


def _definition(
    definition: Any, node: onnx.NodeProto, types: Mapping[str, onnx.TypeProto], opset: int
) -> tuple[onnx.FunctionProto, int]:
    """The function that ONNX defines an operator by, and the opset that it is written in."""
    versions = definition.all_function_opset_versions
    version = max((each for each in versions if each <= opset), default=min(versions))
    if version in definition.function_opset_versions:
        return onnx.FunctionProto.FromString(definition.get_function_with_opset_version(version)), version
    given = [types.get(name, onnx.TypeProto()).SerializeToString() for name in node.input]
    text = definition.get_context_dependent_function_with_opset_version(version, node.SerializeToString(), given)
    if not text:
        raise UnsupportedError(f"{node.op_type}: ONNX has no definition for these settings")
    return onnx.FunctionProto.FromString(text), version


def _resolved(node: onnx.NodeProto, frame: _Frame) -> onnx.NodeProto:
    """A node of a function, with the caller's attributes and omitted inputs substituted."""
    if not frame.depth and node.domain != "ai.onnx":
        return node
    inputs = ["" if name in frame.absent else name for name in node.input]
    domain = "" if node.domain in _STANDARD else node.domain
    resolved = helper.make_node(node.op_type, inputs, node.output, node.name, domain=domain, overload=node.overload)
    for each in node.attribute:
        if source := frame.attributes.get(each.ref_attr_name) if each.ref_attr_name else each:
            resolved.attribute.append(source)
            resolved.attribute[-1].name = each.name
    return resolved


def _subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [each.g for each in node.attribute if each.HasField("g")]


def _opset(imported: Iterable[onnx.OperatorSetIdProto], default: int) -> int:
    return next((each.version for each in imported if each.domain in _STANDARD), default)


def _initializers(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto | onnx.SparseTensorProto]:
    return {each.name: each for each in graph.initializer} | {
        each.values.name: each for each in graph.sparse_initializer
    }


def _operator_name(node: onnx.NodeProto) -> str:
    return f"operator {node.op_type}" + ("" if node.domain in _STANDARD else f" of domain {node.domain}")


def _describe(node: onnx.NodeProto) -> str:
    return f"node {node.name or next(iter(node.output), '')!r} ({node.op_type})"


def _summary(places: Sequence[str]) -> str:
    return places[0] + (f" and {len(places) - 1} more" if len(places) > 1 else "")
