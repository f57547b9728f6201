"""A graph as a table: `mx.viz`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from symbols.core.graph import Output
from symbols.core.infer import infer
from symbols.symbol.symbol import Symbol, declared_type, graph_of, known_shape

__all__ = ["print_summary"]


def print_summary(
    symbol: Symbol,
    shape: Mapping[str, Sequence[int]] | None = None,
    line_length: int = 120,
    positions: Sequence[float] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Prints each layer with the shape of one sample of its output, its number of weights, and the layers before it.

    `shape` gives the shapes of the inputs, and `positions` where each column ends.
    """
    graph = graph_of(symbol)
    fed = set(shape or graph.input_names[:1])
    types = infer(graph, {name: declared_type(each) for name, each in (shape or {}).items()})
    ends = [int(end * line_length) if positions[-1] <= 1 else int(end) for end in positions]

    def row(*cells: object) -> str:
        line = ""
        for cell, end in zip(cells, ends):
            line = f"{line}{cell}"[: end - 1].ljust(end)
        return line

    print("_" * line_length, row("Layer (type)", "Output Shape", "Param #", "Previous Layer"), sep="\n")
    print("=" * line_length)
    uncounted = {node.name: node for node in graph.arguments if node.name not in fed}
    total = 0
    for node in graph.live_nodes:
        if node.is_variable and node.name not in fed:
            continue
        sources = [source.node for source in node.operands]
        weights = [
            types[Output(uncounted.pop(each.name))] for each in sources if each.is_variable and each.name in uncounted
        ]
        count = sum(math.prod(known_shape(each)) for each in weights if each.is_static)
        previous = [each.name for each in sources if not each.is_variable or each.name in fed] or [""]
        sample = "x".join(map(str, known_shape(types[Output(node)])[1:])) if shape else ""
        print(row(f"{node.name}({node.op_name})", sample, count, previous[0]))
        print(*(row("", "", "", name) for name in previous[1:]), "_" * line_length, sep="\n")
        total += count
    print(f"Total params: {total}", "_" * line_length, sep="\n")
