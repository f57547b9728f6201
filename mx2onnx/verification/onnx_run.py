"""A run of an ONNX file's nodes in onnxruntime, with its optimiser off, in which inner tensors can be read."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import onnx

from mx2onnx.source.naming import subgraph_names
from mx2onnx.verification.distributions import Draw
from mx2onnx.verification.inner_run import InnerRun
from mx2onnx.verification.onnx_file import NodeIndex, OnnxFile, all_nodes, names_read
from mx2onnx.verification.sessions import TensorStream, open_part
from symbols.core.dims import Array
from symbols.core.graph import Node, Output
from symbols.ops.control_flow import ControlFlow, Loop

# onnxruntime computes these by adding or subtracting 1 at some step, so their error does not shrink with their result.
# It measures up to 1.5e-7, and a test keeps the limit true.
APPROXIMATED = {"Celu", "Elu", "GRU", "LSTM", "LogSoftmax", "Selu", "Sigmoid"}
APPROXIMATION_ERROR = 3e-7
# These multiply such a value by their input, and so its error too. Erf does in a GELU that is written out.
_GATED = {"Erf", "Gelu", "Swish"}


@dataclass(kw_only=True)
class OnnxRun(InnerRun):
    """An MXNet graph beside the ONNX nodes that implement it. Its `names` are ONNX's; the nodes need not produce all.

    Attributes:
        file: The file under test.
        onnx_nodes: Those of its nodes that should compute the same as the graph.
        onnx_inputs: The values that those nodes read, apart from initializers.
    """

    file: OnnxFile
    onnx_nodes: Sequence[onnx.NodeProto]
    onnx_inputs: Mapping[str, Array]

    def __post_init__(self) -> None:
        self._index = NodeIndex(self.onnx_nodes, set(self.names.values()))
        self._outputs = [] if self.parents else self.file.output_names
        named = [*self.names.items(), *zip(self.graph.heads, self._outputs)]
        # Random and control-flow nodes are run again by themselves, so their inputs must be kept.
        rerun = [node for node in self.graph.steps if node.subgraphs or node.op.contains_random()]
        self._stream = TensorStream(
            self.file,
            self.onnx_nodes,
            self.onnx_inputs,
            wanted={name: self.types[tensor] for tensor, name in named},
            keep={name for node in rerun for name in self._segment_inputs(node)},
        )

    def has_results(self, node: Node) -> list[bool]:
        return list(map(bool, self._onnx_outputs(node)))

    def take_results(self, node: Node) -> list[Array | None]:
        return [self._stream.take(name) if name else None for name in self._onnx_outputs(node)]

    def open_sampler(self, node: Node) -> AbstractContextManager[Draw]:
        outputs = list(filter(None, self._onnx_outputs(node)))
        return open_part(self.file, self._segment(node), self._kept_values(node), outputs)

    def subgraph_runs(self, node: Node, op: ControlFlow, operands: Sequence[Array]) -> Iterator[InnerRun]:
        parents, segment, kept = (*self.parents, node), self._segment(node), self._kept_values(node)
        prefix = "/".join(parent.name for parent in parents)
        for index, (graph, passes) in enumerate(zip(op.subgraphs, self.subgraph_passes(op, operands))):
            wanted = {f"{prefix}/{name}": tensor for tensor, name in subgraph_names(graph, index).items()}
            # A loop's condition is written before the loop, and again at the end of its body, for the following pass.
            is_inline = any(_stem(name) in wanted for proto in segment for name in proto.output)
            bodies = [] if is_inline else _find_body(segment, wanted)
            nodes = [*segment, *(inner for _, body in bodies for inner in body.node)]
            names = {wanted[_stem(name)]: name for proto in nodes for name in proto.output if _stem(name) in wanted}
            if not names:
                continue
            for number, inner, arrays, types, is_realistic in passes:
                if is_inline and number:
                    break
                inputs = {**kept, **(_body_inputs(*bodies[-1], op, inner, number) if bodies else {})}
                yield OnnxRun(
                    graph=graph,
                    arrays=arrays,
                    types=types,
                    names=names,
                    parents=parents,
                    is_realistic=is_realistic,
                    file=self.file,
                    onnx_nodes=NodeIndex(nodes, inputs.keys() - names.values()).segment(names.values()),
                    onnx_inputs={name: x for name, x in inputs.items() if name not in names.values()},
                )

    def remaining_outputs(self) -> Iterator[tuple[int, str, Array]]:
        """These repeat another output, or are a bare variable."""
        for position, name in enumerate(self._outputs):
            if (value := self._stream.take(name)) is not None:
                yield position, name, value

    def approximation_error(self, node: Node, operands: Sequence[Array]) -> float:
        op_types = {inner.op_type for inner in all_nodes(self._segment(node))}
        factor = 1.0 if op_types & APPROXIMATED else 0.0
        if op_types & _GATED or {"Sigmoid", "Mul"} <= op_types:
            factor += max((float(np.abs(x).max(where=np.isfinite(x), initial=0)) for x in operands[:1]), default=0)
        return APPROXIMATION_ERROR * factor

    def _onnx_outputs(self, node: Node) -> list[str | None]:
        """The ONNX name of each of a node's outputs, or `None` where the file has merged or dropped it."""
        names = (self.names.get(output, "") for output in node.outputs)
        return [name if name and name in self._index else None for name in names]

    def _segment(self, node: Node) -> list[onnx.NodeProto]:
        """The ONNX nodes that implement one node."""
        return self._index.segment(filter(None, self._onnx_outputs(node)))

    def _segment_inputs(self, node: Node) -> set[str]:
        segment = self._segment(node)
        return names_read(segment) - {name for inner in segment for name in inner.output}

    def _kept_values(self, node: Node) -> dict[str, Array]:
        """The file's values of the tensors that a node's ONNX nodes read."""
        return {name: self._stream.values[name] for name in self._segment_inputs(node) & self._stream.values.keys()}


def _stem(name: str) -> str:
    """Remove the number by which the exporter makes a name unique."""
    return re.sub(r"_\d+$", "", name)


def _find_body(nodes: Sequence[onnx.NodeProto], wanted: Mapping[str, Output]) -> list[tuple[str, onnx.GraphProto]]:
    """The nested ONNX subgraphs that lead to the wanted tensors, outermost first, each with its node's operator."""
    for node in nodes:
        for body in (attribute.g for attribute in node.attribute):
            deeper = _find_body(body.node, wanted)
            if deeper or any(_stem(name) in wanted for inner in body.node for name in inner.output):
                return [(node.op_type, body), *deeper]
    return []


def _body_inputs(
    op_type: str, body: onnx.GraphProto, op: ControlFlow, operands: Sequence[Array], number: int
) -> dict[str, Array]:
    """The inputs of one pass, in the order that ONNX specifies. The body of an If has none."""
    states = op.states(operands) if isinstance(op, Loop) else []
    values = [np.array(number, np.int64), np.array(True), *states] if op_type == "Loop" else [*states, *operands]
    return {info.name: value for info, value in zip(body.input, values)}
