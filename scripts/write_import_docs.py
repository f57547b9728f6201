#!/usr/bin/env python3
"""Rewrite the list of operators in docs/importing.md from the importer's table."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import onnx

from mx2onnx.importer.reader import is_importable
from mx2onnx.importer.registry import OPSETS, function_for

PAGE = Path(__file__).parent.parent / "docs" / "importing.md"
MARKER = "<!-- The rest is written by scripts/write_import_docs.py. -->\n"
EXPANDED, UNSUPPORTED = "expanded from ONNX's definition", "not supported"


def lines() -> Iterator[str]:
    groups = defaultdict(list)
    for op_type in sorted({each.name for each in onnx.defs.get_all_schemas() if not each.domain}):
        if function := function_for(op_type, OPSETS[-1]):
            groups[function.__module__.rpartition(".")[2].replace("_", " ")].append(op_type)
        else:
            groups[EXPANDED if is_importable(op_type, OPSETS[-1]) else UNSUPPORTED].append(op_type)
    total = sum(map(len, groups.values()))
    yield f"Of the {total} operators of opset {OPSETS[-1]}, {total - len(groups[UNSUPPORTED])} are imported."
    yield from ("", "| family | operators |", "|---|---|")
    for family in [*sorted(groups.keys() - {EXPANDED, UNSUPPORTED}), EXPANDED, UNSUPPORTED]:
        yield f"| {family} | `{'`, `'.join(groups[family])}` |"


def page() -> str:
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return introduction + MARKER + "\n" + "\n".join(lines()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
