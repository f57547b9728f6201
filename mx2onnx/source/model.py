"""The model to export: a graph and its weights. The `loading` package makes one from files or from objects."""

from __future__ import annotations

import functools
import hashlib
import itertools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from symbols.core.dims import DTYPES, Array, DType
from symbols.core.errors import GraphError
from symbols.core.graph import POSITION, Graph, Node
from symbols.core.registry import Operator
from symbols.formats.archives import File
from symbols.ops.control_flow import ControlFlow

if TYPE_CHECKING:
    from mx2onnx.source.inputs.spec import Input

logger = logging.getLogger(__name__)


class Reference(NamedTuple):
    """A form of the model from before our changes to it. Verification compares the export with each one."""

    name: str
    run: Callable[[Mapping[str, Array]], Sequence[Array | None]]
    """Maps the graph's current inputs to its current outputs, with `None` for any that this form does not have."""


@dataclass(frozen=True)
class Source:
    """A graph, its weights, and where they came from."""

    graph: Graph
    saved: Mapping[str, Array]
    """Every saved array, whether or not the graph uses it."""
    files: Mapping[str, File] = field(default_factory=dict)
    """The files that were read, under the roles `symbol`, `params`, `shapes`, `labels` and `network`."""
    uncut_names: Sequence[str] = ()
    """The graph's variables before any rewrite."""
    call_order: Sequence[str] = ()
    """For a Gluon block, the names of its inputs in the order of its arguments."""
    changes: Sequence[str] = ()
    """What the rewrites have changed, in words."""
    is_derived: bool = False
    """Whether a training graph's outputs were replaced with its predictions, without the user asking."""
    references: Sequence[Reference] = ()
    notes: Sequence[str] = ()
    """Remarks for the verification report."""
    caveats: Sequence[str] = ()
    """Reasons why the graph may not be the user's model. They make the verdict inconclusive."""
    saved_inputs: Mapping[str, Array] = field(default_factory=dict)
    """A batch of inputs that was saved among the weights."""
    observed_dtypes: Mapping[str, DType] = field(default_factory=dict)
    """The types of the inputs with which the user's program called the model."""
    inputs: Sequence[Input] = ()
    """For a graph made from Python code: the inputs for which it is valid. They replace those that the user gave."""
    assumptions: Sequence[str] = ()
    """What was assumed about the weights and `inputs`, in words."""
    class_names: Sequence[str] | None = None
    """The names of the classes, if they came with the model."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    """Further entries for the metadata of the converted file."""

    @functools.cached_property
    def weights(self) -> dict[str, Array]:
        """The saved arrays that the graph uses."""
        weights = {name: self.saved[name] for name in self.graph.input_names if name in self.saved}
        for name, array in weights.items():
            if array.dtype not in DTYPES:
                raise GraphError(f"weight {name!r} has type {array.dtype}, which MXNet does not have; use float32")
        return weights

    @functools.cached_property
    def missing_weights(self) -> list[str]:
        """The variables that have no saved value, although an operator or Gluon treats them as weights."""
        imported_inputs = {node.name for node in self.graph.variables if POSITION in node.attrs}
        names = weight_names(self.graph) - imported_inputs
        return [name for name in self.graph.input_names if name in names and name not in self.saved]

    @functools.cached_property
    def data_names(self) -> list[str]:
        """The variables that inference needs and that are not weights."""
        weights = {*self.weights, *self.missing_weights}
        return [name for name in self.graph.input_names if name not in weights]

    @property
    def file_names(self) -> dict[str, str]:
        return {role: str(file.name) for role, file in self.files.items()}

    def with_assumption(self, assumption: str) -> Source:
        """Tell the user about a guess, now and in the report."""
        logger.info("%s", assumption)
        return replace(self, assumptions=(*self.assumptions, assumption))

    def hashes(self) -> dict[str, str]:
        """The SHA-256 digests of the symbol and weight files, by their keys in the metadata."""
        roles = sorted(self.files.keys() & {"symbol", "params"})
        return {f"mxnet_{role}_sha256": self.files[role].sha256 for role in roles}


def array_digest(array: Array) -> str:
    return f"{array.dtype} {array.shape} {hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()}"


def is_gluon_parameter(variable: Node) -> bool:
    """Gluon writes these two annotations on the variable of every parameter."""
    return {"__wd_mult__", "__storage_type__"} <= variable.attrs.keys()


def weight_names(graph: Graph) -> set[str]:
    """The variables that an operator or Gluon treats as weights."""
    expected = set(filter(is_gluon_parameter, graph.variables))
    for node in (node for node in reversed(graph.steps) if node.is_supported):
        if node.subgraphs:
            positions = set(_weight_positions(node.op))
            sources = [source for position, source in enumerate(node.operands) if position in positions]
        elif node in expected and node.op.copies_values:
            sources = list(node.operands)
        else:
            sources = list(node.weight_operands.values())
        expected.update(source.node for source in sources)
    return {node.name for node in expected if node.is_variable}


def _weight_positions(op: Operator) -> Iterator[int]:
    """The positions of the operator's inputs that its subgraphs use as weights."""
    for index, body in enumerate(op.subgraphs):
        # The variables of a fused layer's subgraph are the layer's inputs, in order.
        positions = op.wiring()[index][0] if isinstance(op, ControlFlow) else itertools.count()
        names = weight_names(body)
        yield from (position for position, variable in zip(positions, body.variables) if variable.name in names)
