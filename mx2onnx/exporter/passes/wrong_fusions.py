"""Rewrites patterns that onnxruntime's optimiser would fuse wrongly, in equivalent forms that it leaves alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Node, Value
from symbols.core.dims import FLOAT64


def prevent_pad_fusion(g: Builder) -> None:
    """Keep a Pad with zeros apart from the pooling that follows it.

    onnxruntime 1.20 to 1.26 add the Pad's widths to the pooling's `pads`. But MaxPool ignores its own padding, and
    AveragePool may not count it. The optimiser compares the fill value bit by bit, so negative zero prevents this.

    Before:
        MaxPool(Pad(x, pads))
    After:
        MaxPool(Pad(x, pads, -0.0))
    """
    pools = [node for node in g.graph.all_nodes() if node.op_type in ("MaxPool", "AveragePool")]
    for pad in {pool.input(0).source("Cast", "Transpose").produced_by("Pad") for pool in pools}:
        if pad is not None and pad.attributes.get("mode", "constant") == "constant":
            data, widths, fill, *_ = *pad.inputs, None
            if fill is None or fill.scalar == 0:
                pad.inputs = [data, widths, g.constant(-0.0, pad.outputs[0].dtype)]


def prevent_norm_fusion(g: Builder) -> None:
    """Keep onnxruntime from fusing a formula that only resembles a layer norm or an RMS norm.

    The optimiser matches the operators, but does not check the exponent or the sizes of the constants.
    A true layer norm is left as it is, because fusing it is right and faster.

    Before:
        Div(x, Sqrt(Add(ReduceMean(Pow(x, 4)), epsilon)))
    After:
        Mul(x, Reciprocal(Sqrt(Add(ReduceMean(Pow(x, 4)), epsilon))))
    """
    readers = defaultdict(list)
    for node in g.graph.all_nodes():
        for value in node.reads():
            readers[value].append(node)
    for node in g.revisit():
        if node.op_type != "Div" or node.input(0).dtype.kind != "f":
            continue
        mean = _mean_under_root(node.input(1))
        if mean is not None and not (_standardises(node, mean) and _has_channel_weights(node.outputs[0], readers)):
            node.op_type, node.inputs[1] = "Mul", g.Reciprocal(node.input(1))


def _mean_under_root(x: Value) -> Node | None:
    """If `x` is Sqrt(ReduceMean(...) + ...), return the ReduceMean."""
    root = x.source("Cast").produced_by("Sqrt")
    total = root and root.input(0).source("Cast").produced_by("Add")
    means = [term.source("Cast").produced_by("ReduceMean") for term in total.reads()] if total else []
    return next(filter(None, means), None)


def _standardises(division: Node, mean: Node) -> bool:
    """Return whether a division is x / sqrt(mean(x ** 2) + epsilon) over the last axis, where x may be centred."""
    x, root = division.input(0), division.input(1).produced_by("Sqrt")
    total = root and root.input(0).produced_by("Add")
    if not total or total.input(0).producer is not mean or total.input(1).scalar is None or x.dtype == FLOAT64:
        return False
    square = mean.input(0).producer
    if square is None or square.input(0) is not x or not _is_over_last_axis(mean):
        return False
    is_square = square.input(1).scalar == 2 if square.op_type == "Pow" else square.inputs == [x, x]
    centring = x.produced_by("Sub")
    centre = centring and centring.input(1).produced_by("ReduceMean")
    if centring and centre:
        return is_square and centre.input(0) is centring.input(0) and _is_over_last_axis(centre)
    return is_square


def _is_over_last_axis(mean: Node) -> bool:
    axes = mean.setting("axes", 1)
    return mean.attributes.get("keepdims", 1) == 1 and axes in ([-1], [mean.input(0).ndim - 1])


def _has_channel_weights(x: Value, readers: Mapping[Value, Sequence[Node]]) -> bool:
    """Return whether what scales and shifts `x` has one element for each index of its last axis."""
    scalings = [node for node in readers[x] if node.op_type == "Mul"]
    shifts = [node for scaling in scalings for node in readers[scaling.outputs[0]] if node.op_type == "Add"]
    results = {x, *(node.outputs[0] for node in scalings)}
    weights = [value for node in scalings + shifts for value in node.reads() if value not in results]
    return all(weight.shape == x.shape[-1:] for weight in weights)
