"""The entry in an ONNX file's metadata by which a call of a network finds that file."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mx2onnx.source.inputs.spec import Input, make_input
from mx2onnx.source.model import array_digest
from symbols.core.dims import Array
from symbols.core.errors import FileError
from symbols.core.graph import Graph, Node, Output
from symbols.ndarray import NDArray

IDENTITY_KEY = "mx2onnx_network"


class Digests(NamedTuple):
    """What a call computes. Nodes and weights count by position, since their names depend on what was built before."""

    graph: str
    weights: str

    @classmethod
    def of(cls, graph: Graph, weights: Mapping[str, Array]) -> Digests:
        contents = (array_digest(weights[node.name]) for node in graph.live_nodes if _is_in(node, weights))
        return cls(_digest(_structure(graph, weights)), _digest(list(contents)))


@dataclass(frozen=True)
class Identity:
    """Which calls a file answers: those that fit `inputs`, and give the same graph and weights when they are recorded.

    Attributes:
        network: The name of the network's class or checkpoint, for messages.
        inputs: The inputs, with the examples at which to record.
        is_traced: Whether to record the code on arrays. Otherwise the network builds its own graph.
        digests: Those of the recording.
        callers: The classes of the blocks around this network that could not be recorded, and so stay in Python.
        warm_ups: For each call that the program made before it loaded its weights, how many were still initial.
    """

    network: str
    inputs: Sequence[Input]
    is_traced: bool
    digests: Digests
    callers: Sequence[str] = ()
    warm_ups: Sequence[int] = ()

    def fits(self, arrays: Mapping[str, NDArray]) -> bool:
        """Whether each input has an array of its type and shape."""
        sizes: dict[str, int] = {}
        for spec in self.inputs:
            shape, array = spec.shape or (), arrays.get(spec.name)
            if array is None or array._data.dtype != spec.dtype or array.ndim != len(shape):
                return False
            for axis, size in zip(shape, array._data.shape):
                if size != (sizes.setdefault(axis, size) if isinstance(axis, str) else axis):
                    return False
        return True

    def to_metadata(self) -> dict[str, str]:
        inputs = [[spec.name, spec.shape, str(spec.dtype), spec.example] for spec in self.inputs]
        return {IDENTITY_KEY: json.dumps(vars(self) | {"inputs": inputs})}

    @classmethod
    def from_metadata(cls, text: str) -> Identity:
        try:
            fields = json.loads(text)
            inputs = [make_input(*described) for described in fields["inputs"]]
            return cls(**fields | {"inputs": inputs, "digests": Digests(*fields["digests"])})
        except (ValueError, TypeError, KeyError) as error:
            raise FileError(
                f"the metadata entry {IDENTITY_KEY!r} is damaged or from a later version of mx2onnx ({error}); "
                "capture the program again"
            ) from None


def _is_in(node: Node, weights: Mapping[str, Array]) -> bool:
    return node.is_variable and node.name in weights


def _structure(graph: Graph, weights: Mapping[str, Array] | None) -> list[object]:
    """A subgraph has no `weights`: its variables are all bound by position."""
    positions = {node: position for position, node in enumerate(graph.live_nodes)}

    def references(tensors: Sequence[Output]) -> list[tuple[int, int]]:
        return [(positions[tensor.node], tensor.slot) for tensor in tensors]

    def described(node: Node) -> object:
        if node.is_variable:
            return None if weights is None or node.name in weights else node.name
        attrs = sorted((key, text) for key, text in node.attrs.items() if not key.startswith("__"))
        return node.op_name, attrs, references(node.operands), [_structure(body, None) for body in node.subgraphs]

    return [*map(described, graph.live_nodes), references(graph.heads)]


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()
