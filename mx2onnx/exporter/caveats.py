"""Warnings about nodes whose export may differ from what the model computed in the MXNet that it came from.

Verification cannot find these differences, because the reference engine reads the graph in the same way as the export.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence

from mx2onnx.exporter.inputs.spec import Input
from mx2onnx.exporter.source import Source
from symbols.core import attrs
from symbols.core.dims import Dim, Type, same
from symbols.core.errors import listing
from symbols.core.graph import Graph, Node
from symbols.core.infer import infer
from symbols.formats.legacy import SAVED_VERSION
from symbols.ops.detection import MultiBoxPrior

logger = logging.getLogger(__name__)

# The first releases of MXNet in which MultiBoxPrior multiplies widths by height / width, and uses `ratios[0]`.
_ASPECT_FACTOR_VERSION = 1200
_FIRST_RATIO_VERSION = 10500

_SCATTER_ARITHMETIC = ("_scatter_plus_scalar", "_scatter_minus_scalar", "_scatter_elemwise_div")


def warn_about_caveats(source: Source, inputs: Sequence[Input]) -> None:
    """Log one warning for each kind of caveat that applies to the model."""
    graph = source.graph
    for message in (*_ignored_attributes(graph), *_sparse_arithmetic(graph), *_changed_anchors(source, inputs)):
        logger.warning("%s", message)


def _ignored_attributes(graph: Graph) -> Iterator[str]:
    nodes: dict[tuple[str, str], list[str]] = {}
    for node in graph.all_steps():
        for attribute in node.op.undeclared_attributes(node.attrs):
            if attribute != "op_type":  # which is part of a Custom operator's name
                nodes.setdefault((node.kind, attribute), []).append(node.name)
    for (kind, attribute), names in nodes.items():
        yield (
            f"operator {kind!r} has no attribute {attribute!r}, so it is ignored on {listing(names)}. "
            "If the attribute affects inference, declare it in a plugin for this operator"
        )


def _sparse_arithmetic(graph: Graph) -> Iterator[str]:
    """These operators leave the missing elements of a sparse array at zero, but we store every array densely."""

    def is_sparse(node: Node) -> bool:
        return node.attrs.get("stype", "default") != "default" or node.attrs.get("__storage_type__") in ("1", "2")

    names = [node.name for node in graph.steps if node.kind in _SCATTER_ARITHMETIC]
    if names and any(map(is_sparse, graph.live_nodes)):
        yield (
            f"{listing(names)} will be applied to all elements, but on a sparse array MXNet applies it only to the "
            "stored ones. Check that its input is dense"
        )


def _changed_anchors(source: Source, inputs: Sequence[Input]) -> Iterator[str]:
    def is_older(node: Node, version: int) -> bool:
        return SAVED_VERSION in node.attrs and attrs.parse(node.attrs[SAVED_VERSION], int) < version

    priors = {node: node.op for node in source.graph.steps if isinstance(node.op, MultiBoxPrior)}
    advice = "The export follows MXNet 1.9, so its boxes differ from those of the older version"
    if names := [
        node.name for node, op in priors.items() if is_older(node, _FIRST_RATIO_VERSION) and op.ratios[0] != 1
    ]:
        yield (
            f"MultiBoxPrior ({listing(names)}): this model was saved before MXNet 1.5, which took the first ratio "
            f"as 1. {advice}. To get those, set the first of 'ratios' to 1 in the symbol file"
        )
    if old := [node for node in priors if is_older(node, _ASPECT_FACTOR_VERSION)]:
        sizes: dict[str, Dim] = {}
        given = {name: Type(x.shape, x.dtype) for name, x in source.weights.items()}
        types = infer(source.graph, given | {each.name: each.type(sizes) for each in inputs})
        if names := [node.name for node in old if not same(*types[node.inputs[0]].shape[2:4])]:
            yield (
                f"MultiBoxPrior ({listing(names)}): this model was saved before MXNet 0.12, which did not scale the "
                f"widths of anchors by height / width. {advice} on images that are not square. Use square images"
            )
