"""The order of a function's statements."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from mx2onnx.pytorch.program import Statement, Value
from symbols.core.graph import post_order

_MOST_REORDERED = 3  # operands; more are usually parallel branches, which keep their order


def in_reading_order(statements: Sequence[Statement], results: Sequence[Value]) -> list[Statement]:
    """Drop the statements that the results do not need, and put each of the others just before its first use.

    The parts that repeat in a model must come out in the same order each time, or they could not share a class. So a
    value that several statements read, such as a recurrent state, is finished before any of them is started. Initial
    states come first of all, so that the first step looks like the rest.
    """
    own = set(statements)
    last = [x.statement for x in results if x.statement and x.statement in own]
    needed = _depth_first(last, own)
    readers = Counter(x for statement in needed for x in statement.reads)
    initial_states = [statement for statement in needed if statement.node and statement.node.op.needs_inferred_shape()]
    forks = [statement for statement in needed if any(readers[x] > 1 for x in statement.targets)]
    return _depth_first([*initial_states, *forks, *last], own)


def _depth_first(roots: Iterable[Statement], own: Collection[Statement]) -> list[Statement]:
    """Each root after what it needs. Of its operands, the one with the longest way still to go comes first."""
    order: dict[Statement, None] = {}

    def missing(statement: Statement) -> list[Statement]:
        producers = dict.fromkeys(x.statement for x in statement.reads if x.statement and x.statement in own)
        return [producer for producer in producers if producer not in order]

    for root in roots:
        depths = dict[Statement, int]()
        for statement in post_order([root], missing):
            depths[statement] = 1 + max(map(depths.__getitem__, missing(statement)), default=0)

        def deepest_first(statement: Statement, depths: Mapping[Statement, int] = depths) -> list[Statement]:
            before = missing(statement)
            if not 1 < len(before) <= _MOST_REORDERED:
                return before
            deeper = max(before, key=depths.__getitem__)
            is_activation = len(deeper.reads) == 1 and not deeper.members  # which stays next to its use
            return [*(missing(deeper) if is_activation else [deeper]), *before]

        order |= dict.fromkeys(post_order([root], deepest_first))
    return list(order)
