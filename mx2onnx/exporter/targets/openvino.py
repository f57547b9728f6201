"""OpenVINO. These faults were found by running the operator cases in OpenVINO 2026.5, on a CPU."""

from __future__ import annotations

from mx2onnx.exporter.targets.common import QUANTIZATION_OPERATORS, RANDOM_OPERATORS, wrap_narrowing_cast
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Graph, Node, Value
from mx2onnx.ir.target import Target


def _scan(g: Builder, node: Node) -> list[Value] | None:
    """OpenVINO cannot load a Scan whose body reads outer tensors, so these become states that never change."""
    body: Graph = node.attributes["body"]
    own = {x for graph in body.all_graphs() for x in graph.inputs}
    own |= {x for inner in body.all_nodes() for x in inner.outputs}
    outer = [x for x in dict.fromkeys(body.reads()) if x not in own and not x.is_initializer]
    if not outer:
        return None
    states = {x: g.value(x.type, hint="input") for x in outer}
    body.substitute(states)
    copies = [Node("Identity", [x], {}, [g.value(x.type, hint="Identity")]) for x in states.values()]
    body.nodes += copies
    body.inputs[:0] = states.values()
    body.outputs[:0] = [copy.outputs[0] for copy in copies]
    types = [x.type for x in [*outer, *node.outputs]]
    return g.node("Scan", *outer, *node.inputs, outputs=types, **node.attributes)[len(outer) :]


OPENVINO = Target(
    name="OpenVINO",
    # Its int8 kernels saturate on processors without VNNI, whether the weights are signed or not.
    missing={*RANDOM_OPERATORS, *QUANTIZATION_OPERATORS, "Det"},
    rules={"Cast": wrap_narrowing_cast, "Scan": _scan},
)
