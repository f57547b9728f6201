"""`mx2onnx verify`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mx2onnx.cli import arguments
from mx2onnx.cli.results import Result, describe_files, describe_verification
from mx2onnx.cli.rewrite_flags import add_interface_flags
from mx2onnx.cli.verification_flags import add_verification_flags, verification_options

SUMMARY = "check an ONNX file against the MXNet model that it came from"
EXAMPLES = ("det1-symbol.json det1.onnx", "det1-symbol.json det1.onnx --sample faces.npz")


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_model_arguments(parser)
    add_interface_flags(parser, "By default, the flags that the ONNX file was exported with, which it records.")
    group = parser.add_argument_group("the ONNX file")
    group.add_argument("onnx_file", metavar="ONNX_FILE", type=Path, help="the file to check")
    for flag in ("--opset", "--target", "--precision", "--labels"):
        group.add_argument(flag, metavar="X", help="ignored, so that the flags of an export can be repeated")
    add_verification_flags(parser)


def run(args: Namespace) -> Result:
    from mx2onnx.pipeline import verify_file

    source, report = verify_file(arguments.model_options(args), args.onnx_file, verification_options(args))
    return {"source": describe_files(source), "changes": source.changes, **describe_verification(report)}
