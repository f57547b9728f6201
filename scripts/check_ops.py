#!/usr/bin/env python3
"""Compare operators with MXNet's recorded results: in the engine, and exported with fixed and dynamic shapes."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from cases import Case
from mx2onnx.ir.opsets import DEFAULT_OPSET, OPSETS
from support.harness import ALL_CASES, ENGINES, check
from symbols.core.errors import Error, UnsupportedError
from symbols.core.registry import lookup


def check_cases(cases: list[tuple[str, Case]], opset: int) -> tuple[float, str]:
    """Return the largest error among the cases, and "right", "refused" or "WRONG" with the details."""
    largest, verdict = 0.0, "right"
    for family, case in cases:
        try:
            largest = max(largest, *(check(family, case, engine, opset) for engine in ENGINES))
        except UnsupportedError as refusal:
            verdict = f"refused: {refusal}"
        except (AssertionError, Error):
            return largest, f"WRONG: {case}"
    return largest, verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", metavar="OP", help="names or aliases (default: all)")
    parser.add_argument("--opset", type=int, default=DEFAULT_OPSET, choices=OPSETS, metavar="N")
    args = parser.parse_args()
    by_operator = defaultdict(list)
    for family, case in ALL_CASES:
        for name in {lookup(each).name for each in case.operators()}:
            by_operator[name].append((family, case))
    try:
        names = [lookup(name).name for name in args.operators] or sorted(by_operator, key=str.lower)
    except UnsupportedError as error:
        parser.error(str(error))

    table, is_right = Table("operator", "cases", "largest error", "verdict", box=None), True
    for name in track(names, "checking", console=Console(stderr=True), transient=True):
        largest, verdict = check_cases(by_operator[name], args.opset)
        table.add_row(name, str(len(by_operator[name])), f"{largest:.1e}", Text(verdict))
        is_right &= not verdict.startswith("WRONG")
    Console().print(table)
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
