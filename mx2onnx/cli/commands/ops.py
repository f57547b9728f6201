"""`mx2onnx ops`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from mx2onnx.cli import arguments
from mx2onnx.cli.results import Result

SUMMARY = "list the supported operators"
EXAMPLES = ("--opset 22",)


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_opset_argument(parser)


def run(args: Namespace) -> Result:
    from mx2onnx.exporter.support import get_operator_support
    from mx2onnx.ir import opsets
    from symbols.core.registry import OPERATORS

    names = sorted({OPERATORS[name].name for name in get_operator_support(args.opset)})
    return {
        "opset": opsets.chosen(args.opset),
        "operators": [{"name": name, "aliases": OPERATORS[name].aliases} for name in sorted(names, key=str.lower)],
    }
