#!/usr/bin/env python3
"""Rewrite the table in docs/operators.md from the registry."""

import inspect
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from mx2onnx import get_operator_support
from mx2onnx.ir.opsets import OPSETS
from symbols.core.registry import OPERATORS, Operator

PAGE = Path(__file__).parent.parent / "docs" / "operators.md"
MARKER = "<!-- The rest is written by scripts/write_operator_docs.py. -->\n"


def lines() -> Iterator[str]:
    support = {opset: set(get_operator_support(opset)) for opset in OPSETS}
    families: dict[str, dict[str, list[type[Operator]]]] = defaultdict(lambda: defaultdict(list))
    for operator in dict.fromkeys(OPERATORS.values()):
        meaning = " ".join((inspect.getdoc(operator) or "").split()).replace("|", r"\|")
        opsets = [opset for opset in OPSETS if operator.name in support[opset]]
        meaning += f" Opsets {opsets[0]} to {opsets[-1]}." * (len(opsets) < len(OPSETS))
        families[operator.__module__.rpartition(".")[2]][meaning].append(operator)
    yield f"There are {len(set(OPERATORS.values()))} operators, under {len(OPERATORS)} names. Aliases are in brackets."
    for family, rows in sorted(families.items()):
        yield from ("", f"### {family.replace('_', ' ').capitalize()}", "", "| operators | meaning |", "|---|---|")
        for meaning, operators in rows.items():
            names = (f"`{x.name}`" + f" (`{'`, `'.join(x.aliases)}`)" * bool(x.aliases) for x in operators)
            yield f"| {', '.join(names)} | {meaning} |"


def page() -> str:
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return introduction + MARKER + "\n" + "\n".join(lines()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
