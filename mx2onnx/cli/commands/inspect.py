"""`mx2onnx inspect`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from mx2onnx.cli import arguments
from mx2onnx.cli.results import Result, describe_files

SUMMARY = "list a model's inputs, outputs and layers, and anything that blocks its export"
EXAMPLES = ("model.tar.gz", "det1-symbol.json --input 1,3,48,64 --json")


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_model_arguments(parser)


def run(args: Namespace) -> Result:
    from mx2onnx.cli.inspection import describe_model
    from mx2onnx.exporter.model import open_model

    options = arguments.model_options(args)
    with open_model(options) as source:
        return {"source": describe_files(source), **describe_model(source, options)}
