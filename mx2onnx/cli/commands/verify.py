"""`mx2onnx verify`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mx2onnx.cli import arguments
from mx2onnx.cli.results import Result, describe_files, describe_verification
from mx2onnx.cli.verification_flags import add_verification_flags, verification_options

SUMMARY = "check an ONNX file against the MXNet model that it came from"
EXAMPLES = ("det1-symbol.json det1.onnx", "det1-symbol.json det1.onnx --sample faces.npz")


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_model_arguments(parser)
    group = parser.add_argument_group("the ONNX file")
    group.add_argument("onnx_file", metavar="ONNX_FILE", type=Path, help="the file to check")
    group.add_argument("--opset", type=int, metavar="N", help="ignored: the file states its own opset")
    add_verification_flags(parser)


def run(args: Namespace) -> Result:
    from mx2onnx.exporter.model import given_inputs, open_model
    from mx2onnx.exporter.support import require_support
    from mx2onnx.verification.verifier import check

    model, options = arguments.model_options(args), verification_options(args)
    with open_model(model) as source:
        require_support(source.graph)
        report = check(source, args.onnx_file, given_inputs(source, model), options)
    return {"source": describe_files(source), **describe_verification(report)}
