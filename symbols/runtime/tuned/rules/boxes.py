"""The rule for non-maximum suppression, whose result is large but mostly padding."""

from __future__ import annotations

from symbols.core.graph import Node, Output
from symbols.ops.boxes import BoxNMS
from symbols.runtime.tuned.dispatch import rule
from symbols.runtime.tuned.planner import Planner


@rule(BoxNMS)
def box_nms(planner: Planner, node: Node, op: BoxNMS, data: Output) -> bool:
    """Run the operator's own code, but directly into the workspace."""
    if op.topk == 0:
        return False
    planner.add_call(op.suppress_into, planner.allocate(Output(node)), planner.value(data))
    return True
