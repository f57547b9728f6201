"""Holding the file's weights against the checkpoint's.

A fault in a small bias, in rows that the inputs do not reach or in a branch that they do not take shows in no result.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from mx2onnx.exporter.convert import convert
from mx2onnx.exporter.source import Source
from mx2onnx.ir import opsets
from mx2onnx.ir.graph import Graph, Value
from mx2onnx.verification.distance import error, rounding_of
from mx2onnx.verification.runtime import OnnxFile
from symbols.core.dims import Array
from symbols.core.errors import Error
from symbols.core.graph import Node, Output
from symbols.core.version import __version__


def weight_faults(source: Source, file: OnnxFile, names: Mapping[Output, str], is_fresh: bool) -> dict[Node, str]:
    """For each node that reads a wrong weight: which, and how wrong.

    Those that an export folds or rearranges are held against a new export, unless the file itself `is_fresh` from one.
    """
    exported = Graph() if is_fresh else _exported_again(source, file)
    faults: dict[Node, str] = {}
    for node, name, ours in _expected_weights(source, exported, names):
        theirs = file.weight(name)
        if theirs is None or theirs.shape != ours.shape or np.array_equal(theirs, ours):
            continue
        if (distance := error(theirs.astype(ours.dtype), ours)) > rounding_of([ours, theirs]):
            faults.setdefault(node, f"its weight {name!r} is off by {distance:.2g}")
    return faults


def _expected_weights(
    source: Source, exported: Graph, names: Mapping[Output, str]
) -> Iterator[tuple[Node, str, Array]]:
    """Each by its name in the file, with the first node that needs it."""
    tensors = {x.name: x for each in exported.nodes for x in each.outputs}
    seen, done = set[Value](), set[str]()
    for node in source.graph.steps:
        for name in (x.node.name for x in node.operands if x.node.is_variable):
            if name in source.weights and name not in done:
                done.add(name)
                yield node, name, source.weights[name]
        pending = [tensors[names[x]] for x in node.outputs if names.get(x) in tensors]
        while pending:
            if (x := pending.pop()) not in seen:
                seen.add(x)
                pending += x.producer.reads() if x.producer else ()
                if x.is_initializer and x.name not in done:
                    yield node, x.name, x.rows(slice(None)).reshape(x.type.static_shape)


def _exported_again(source: Source, file: OnnxFile) -> Graph:
    """What an export of the source gives, if that has the very nodes of the file. Else an empty graph."""
    model = file.model
    if (model.producer_name, model.producer_version) != ("mx2onnx", __version__):
        return Graph()
    try:
        graph = convert(source, file.inputs, opsets.chosen(file.opset))
    except Error:  # which says only that the file was made in another way
        return Graph()
    ours = [(x.op_type, ["" if y is None else y.name for y in x.inputs]) for x in graph.nodes]
    return graph if ours == [(x.op_type, list(x.input)) for x in model.graph.node] else Graph()
