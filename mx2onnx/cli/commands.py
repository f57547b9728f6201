"""What each command does. Its result is the report that `--json` prints; docs/cli.md describes the fields."""

from __future__ import annotations

import dataclasses
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import Any

from mx2onnx.cli.arguments import InputFlag
from mx2onnx.cli.inspection import describe_model, describe_tensor
from mx2onnx.cli.verification_flags import verification_options
from mx2onnx.export import export
from mx2onnx.exporter.inputs.guessing import complete_inputs
from mx2onnx.exporter.inputs.spec import Input, describe_inputs, require_weights
from mx2onnx.exporter.plugins import blaming_plugins, load_plugin_file
from mx2onnx.exporter.source import Source, open_source
from mx2onnx.exporter.support import get_operator_support, require_support
from mx2onnx.ir import opsets
from mx2onnx.verification.feeds import read_samples
from mx2onnx.verification.report import VerificationError
from symbols.core.errors import require
from symbols.core.registry import OPERATORS
from symbols.formats.checkpoint import prefix_of

Result = dict[str, Any]


def perform(args: Namespace) -> Result:
    with redirect_stdout(sys.stderr), blaming_plugins():  # what a plugin prints must not spoil the JSON
        for file in args.plugin:
            load_plugin_file(file)
        result = _COMMANDS[args.command](args)
    return {"ok": result.get("verification") is None or result["verification"]["ok"], **result}


def _export(args: Namespace) -> Result:
    opset = opsets.chosen(args.opset)
    verification = verification_options(args)
    with _opened(args) as source:
        require_support(source.graph)
        given = inputs_from_flags(source, args.input)
        require_weights(source, given)
        samples = read_samples(args.sample, source, given)
        given = [dataclasses.replace(x, example=samples[x.name].shape) if x.name in samples else x for x in given]
        inputs, assumptions = complete_inputs(source, given, open_declared=True)
        path = args.out or Path(f"{prefix_of(source.files['symbol'])}.onnx")
        result = {"source": _files(source), "opset": opset, "assumptions": assumptions}
        try:
            exported = export(source, inputs, path, opset, verification if args.verify else None, args.external_data)
        except VerificationError as failure:
            return result | {"files": [], "verification": failure.report.to_dict()}
    return result | {
        "files": list(map(str, exported.files)),
        "inputs": [describe_tensor(x.name, x.type) for x in exported.graph.inputs],
        "outputs": [describe_tensor(x.name, x.type) for x in exported.graph.outputs],
        "verification": None if exported.report is None else exported.report.to_dict(),
    }


def _verify(args: Namespace) -> Result:
    from mx2onnx.verification.verifier import check

    with _opened(args) as source:
        require_support(source.graph)
        report = check(source, args.onnx_file, inputs_from_flags(source, args.input), verification_options(args))
    return {"source": _files(source), "verification": report.to_dict()}


def _inspect(args: Namespace) -> Result:
    with _opened(args) as source:
        return {"source": _files(source), **describe_model(source, inputs_from_flags(source, args.input))}


def _import(args: Namespace) -> Result:
    from mx2onnx import importer
    from mx2onnx.verification.verifier import check
    from symbols.model import save_checkpoint

    symbol, arg_params, aux_params = importer.import_model(args.onnx_file)
    with open_source(symbol, [arg_params, aux_params]) as source:
        # The importer calls a node after the one ONNX tensor that it gives.
        names = {node.outputs[0]: node.name for node in source.graph.steps if len(node.outputs) == 1}
        inputs = inputs_from_flags(source, args.input)
        report = None
        if args.verify:  # of the import, and not of onnxruntime's rewrites, which crash on some valid models
            report = check(source, args.onnx_file, inputs, verification_options(args), names=names, optimise=False)
    prefix = args.out or args.onnx_file.stem
    if is_kept := report is None or report.ok:
        save_checkpoint(str(prefix), 0, symbol, arg_params, aux_params)
    foreign = importer.foreign_operators(symbol)
    return {
        "files": [f"{prefix}-symbol.json", f"{prefix}-0000.params"] if is_kept else [],
        "mxnet_can_load": not foreign,
        "foreign_operators": foreign,
        "verification": None if report is None else report.to_dict(),
    }


def _ops(args: Namespace) -> Result:
    names = dict.fromkeys(OPERATORS[name].name for name in get_operator_support(args.opset))
    operators = [{"name": name, "aliases": list(OPERATORS[name].aliases)} for name in sorted(names, key=str.lower)]
    return {"opset": opsets.chosen(args.opset), "operators": operators}


_COMMANDS: dict[str, Callable[[Namespace], Result]] = {
    "export": _export,
    "verify": _verify,
    "inspect": _inspect,
    "import": _import,
    "ops": _ops,
}


def _opened(args: Namespace) -> AbstractContextManager[Source]:
    return open_source(args.model, args.params, args.output, args.epoch)


def _files(source: Source) -> dict[str, str]:
    return {role: str(file.name) for role, file in source.files.items()}


def inputs_from_flags(source: Source, flags: list[InputFlag]) -> list[Input]:
    names = source.data_names
    by_name = {flag.name or "".join(names): flag for flag in flags}
    is_clear = len(names) == 1 or all(flag.name for flag in flags)
    require(is_clear, f"the model has {len(names)} inputs ({', '.join(names[:8])}); name each: --input NAME=SHAPE")
    require(len(by_name) == len(flags), "an input is given twice with --input")
    shapes = {name: flag.shape for name, flag in by_name.items() if flag.shape is not None}
    return describe_inputs(source, shapes, {name: flag.dtype for name, flag in by_name.items()})
