"""Translates a prepared model to a flat `Program`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from mx2onnx.pytorch.builder import Builder
from mx2onnx.pytorch.naming import words_of
from mx2onnx.pytorch.program import Program, Stored, Value, Weight, total
from mx2onnx.pytorch.registry import TRANSLATIONS
from mx2onnx.source.inputs.spec import Input
from mx2onnx.source.model import Source
from mx2onnx.source.support import unsupported_nodes
from symbols.core.dims import Dim
from symbols.core.errors import UnsupportedError, listing
from symbols.core.graph import Node


def translate(source: Source, inputs: Sequence[Input]) -> Program:
    """Translate every node, or raise one error that lists the operators for which that is not possible."""
    if unsupported := unsupported_nodes(source.graph, TRANSLATIONS.covers):
        places = (f"\n  {kind!r} at {listing([node.name for node in nodes], 3)}" for kind, nodes in unsupported.items())
        raise UnsupportedError(
            f"these operators have no translation to PyTorch:{''.join(places)}\n"
            "Add one in a plugin, with @mx2onnx.pytorch.register, or end the model before them with --output"
        )
    kept_as_saved = set[str]()
    while True:
        program = _translate(source, inputs, kept_as_saved)
        if not (unshared := _unshared_weights(program)):
            return program
        kept_as_saved |= unshared


def _translate(source: Source, inputs: Sequence[Input], kept_as_saved: Collection[str]) -> Program:
    sizes: dict[str, Dim] = {}
    parameters = {spec.name: Value(spec.type(sizes), words_of(spec.name)) for spec in inputs}
    fixed = _fixed_weights(source)
    weights = {
        name: Weight(words_of(name), Stored(array, (name,), is_trainable=name not in fixed))
        for name, array in source.weights.items()
    }
    builder = Builder(kept_as_saved)
    forward = builder.function(source.graph, "forward", list(parameters.values()), weights | parameters)
    return Program(forward, builder.subgraphs)


def _fixed_weights(source: Source) -> set[str]:
    """The weights that training does not change."""
    graph = source.graph
    fixed = {node.name for node in graph.variables if node in graph.auxiliary or _is_declared_fixed(node)}
    added_by_rewrites = source.weights.keys() - source.uncut_names if source.uncut_names else set()
    return fixed | added_by_rewrites | {name for name, array in source.weights.items() if array.dtype.kind != "f"}


def _is_declared_fixed(variable: Node) -> bool:
    """A `gluon.Constant` has an initializer of its own, whose name is `Constant_<name>_<number>`."""
    attrs = variable.attrs
    has_no_rate = re.fullmatch(r"0+\.?0*", attrs.get("__lr_mult__", ""))
    return bool(has_no_rate or attrs.get("__init__", "").startswith("Constant_") or attrs.get("__grad_req__") == "null")


def _unshared_weights(program: Program) -> set[str]:
    """The weights that a layer holds in another arrangement, although something else uses them too.

    Training would change the two copies independently.
    """
    forward = program.forward
    holders = defaultdict[str, set[frozenset[Stored]]](set)
    for member in total(statement.members for statement in [*forward.statements, forward.returning]):
        for name in {name for stored in member.state.values() for name in stored.sources}:
            holders[name].add(frozenset(stored for stored in member.state.values() if name in stored.sources))
    return {name for name, forms in holders.items() if len(forms) > 1}
