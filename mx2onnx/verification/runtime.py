"""Running an ONNX file in onnxruntime: whole, as users will, and in stretches that show its inner tensors."""

from __future__ import annotations

import copy
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as native

from mx2onnx.exporter.inputs.spec import Input
from mx2onnx.verification.evaluator import RuntimeFailure
from symbols.core.dims import FLOAT16, Array, Type
from symbols.core.errors import FileError, located
from symbols.formats.atomic import file_errors
from symbols.formats.kinds import HEAD_BYTES, kind_of

# onnxruntime's exceptions share no base but Exception.
_NATIVE_ERRORS: tuple[type[Exception], ...] = (
    RuntimeError,
    ValueError,
    *(x for x in vars(native).values() if isinstance(x, type) and issubclass(x, Exception)),
)

# A stretch ends at either, which bounds the memory that its weights and results take, and the time to load it.
_STRETCH_BYTES = 1 << 28
_STRETCH_NODES = 1000


class OnnxFile:
    def __init__(self, path: Path, optimise: bool = True) -> None:
        self.path, self._optimise = path, optimise
        with file_errors(path), path.open("rb") as file, located(path):
            try:
                self.model = onnx.load(file, "protobuf", load_external_data=False)
            except DecodeError:
                self.model = onnx.ModelProto()
            if not self.model.graph.output:
                file.seek(0)
                raise kind_of(file.read(HEAD_BYTES)).refusal("an ONNX model")
        graph = self.model.graph
        self.initializers = {each.name: each for each in graph.initializer}
        self.inputs = [_declared_input(each) for each in graph.input if each.name not in self.initializers]
        self.output_names = [each.name for each in graph.output]
        self.opset = next((each.version for each in self.model.opset_import if not each.domain), None)
        for place in {x.value for each in graph.initializer for x in each.external_data if x.key == "location"}:
            if not os.path.isfile(path.parent / place):
                raise FileError(f"{path}: its weights are in {place!r}, which is missing; put that file beside it")

    def op_types(self) -> set[str]:
        return {inner.op_type for node in self.model.graph.node for inner in _with_nested(node)}

    def weight(self, name: str) -> Array | None:
        if name not in self.initializers:
            return None
        tensor = copy.copy(self.initializers[name])  # since reading external data leaves it in the message
        try:
            return numpy_helper.to_array(tensor, str(self.path.parent))
        except (OSError, TypeError, ValueError, onnx.checker.ValidationError) as error:
            raise FileError(f"{self.path}: its weight {name!r} cannot be read ({error}); copy it again") from None

    def run(self, feeds: Sequence[Mapping[str, Array]]) -> list[list[Array]]:
        """The outputs for each set of inputs, with onnxruntime's usual optimisations unless they are turned off."""
        with _native_errors():
            session = onnxruntime.InferenceSession(self.path, _options(self._optimise), ["CPUExecutionProvider"])
            return [session.run(None, {each.name: feed[each.name] for each in self.inputs}) for feed in feeds]


class Stepper:
    """Hands out the tensors of one run by name, running only as far as it must and keeping only what is still due."""

    def __init__(self, file: OnnxFile, feed: Mapping[str, Array], wanted: Mapping[str, Type]) -> None:
        """`wanted` has the tensors that will be taken, with their types."""
        self._file, self._values = file, dict(feed)
        self._nodes = [(node, {x for y in _with_nested(node) for x in y.input if x}) for node in file.model.graph.node]
        self._due = {name: wanted[name] for node, _ in self._nodes for name in node.output if name in wanted}
        self._readers = Counter(name for _, reads in self._nodes for name in reads)
        self._nodes.reverse()

    def take(self, name: str) -> Array | None:
        """None where the file has no such tensor."""
        if name not in self._due:
            return None
        while name not in self._values:
            self._run_stretch()
        del self._due[name]
        return self._values[name] if self._readers[name] else self._values.pop(name)

    def _run_stretch(self) -> None:
        nodes, reads, byte_count = list[onnx.NodeProto](), set[str](), 0
        while self._nodes and len(nodes) < _STRETCH_NODES and byte_count < _STRETCH_BYTES:
            node, its_reads = self._nodes.pop()
            weights = [self._file.initializers[x] for x in its_reads - reads if x in self._file.initializers]
            due = [self._due[x] for x in node.output if x in self._due]
            byte_count += sum(4 * math.prod(x.dims) for x in weights) + sum(map(_byte_count, due))
            nodes.append(node)
            reads |= its_reads
            self._readers.subtract(its_reads)
            # Within a session onnxruntime hands float16 on unrounded, so the next node would not get what we are shown.
            if any(x.dtype == FLOAT16 for x in due):
                break
        feed = {name: self._values[name] for name in sorted(reads & self._values.keys())}
        if results := [name for node in nodes for name in node.output if name in self._due or self._readers[name]]:
            self._values.update(zip(results, self._run(nodes, feed, reads, results)))
        self._values = {name: x for name, x in self._values.items() if name in self._due or self._readers[name]}

    def _run(
        self, nodes: list[onnx.NodeProto], feed: dict[str, Array], reads: set[str], results: list[str]
    ) -> list[Array]:
        whole = self._file.model
        model = onnx.ModelProto(
            ir_version=max(whole.ir_version, 4), opset_import=whole.opset_import, functions=whole.functions
        )
        model.graph.node.extend(nodes)
        model.graph.initializer.extend(
            self._file.initializers[x] for x in sorted(reads & self._file.initializers.keys())
        )
        for name, x in feed.items():
            element_type = helper.np_dtype_to_tensor_dtype(x.dtype)
            model.graph.input.append(helper.make_tensor_value_info(name, element_type, [None] * x.ndim))
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in results)
        options = _options(optimise=False)
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(self._file.path.parent)
        )
        with _native_errors():
            session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
            return session.run(results, feed)


def _byte_count(of: Type) -> int:
    return math.prod(of.static_shape) * of.dtype.itemsize if of.is_static else 0


def _options(optimise: bool) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4  # its errors come as exceptions too
    options.enable_cpu_mem_arena = False  # or one result would keep all of a run's memory
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the engine needs the cores next
    return options


@contextmanager
def _native_errors() -> Iterator[None]:
    try:
        yield
    except _NATIVE_ERRORS as error:
        raise RuntimeFailure(f"onnxruntime refuses it: {' '.join(str(error).split())[:600]}") from None


def _with_nested(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _with_nested(inner)


def _declared_input(info: onnx.ValueInfoProto) -> Input:
    tensor = info.type.tensor_type
    if not tensor.elem_type:
        raise FileError(f"the ONNX model's input {info.name!r} is not a tensor")
    dims = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or f"{info.name}_{axis}"
        for axis, dim in enumerate(tensor.shape.dim)
    ]
    dtype = np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return Input(info.name, tuple(dims) if tensor.HasField("shape") else None, dtype)
