"""The name of each MXNet tensor in the ONNX graph. Export and verification both go by it."""

from __future__ import annotations

import re
from collections import Counter

from symbols.core.graph import Graph, Output


class Names:
    """Variables keep their names. Heads come next, so that only an inner tensor gives way with a suffix."""

    def __init__(self, graph: Graph) -> None:
        self.taken = {node.name for node in graph.variables}
        self._suffixes = Counter[str]()
        self.tensors = {Output(node): node.name for node in graph.variables}
        self.heads = [self._claim(head) for head in graph.heads]
        for output in (output for node in graph.steps for output in node.outputs):
            if output not in self.tensors:
                self._claim(output)

    def _claim(self, output: Output) -> str:
        name = wanted = plain_name(output)
        while name in self.taken or not name:
            self._suffixes[wanted] += 1
            name = f"{wanted}_{self._suffixes[wanted]}"
        self.taken.add(name)
        self.tensors.setdefault(output, name)
        return name


def plain_name(output: Output) -> str:
    """As in MXNet's exporter: `x_output` is `x`, `x_output1` is `x1`, and so is an RNN's `x_state_output`."""
    node = output.node
    if node.is_variable:
        return node.name
    suffix = node.output_names[output.slot]
    if suffix in ("state_output", "statecell_output"):
        return f"{node.name}{output.slot}"
    numbered = re.fullmatch(r"output(\d*)", suffix)
    return node.name + numbered[1] if numbered else output.name
