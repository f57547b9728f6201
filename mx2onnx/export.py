"""Exporting: from a source to a verified file."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mx2onnx.exporter.convert import convert
from mx2onnx.exporter.inputs.guessing import complete_inputs
from mx2onnx.exporter.inputs.spec import Input, describe_inputs, require_weights
from mx2onnx.exporter.source import Source, open_source
from mx2onnx.exporter.support import require_support
from mx2onnx.ir import opsets
from mx2onnx.ir.graph import Graph
from mx2onnx.ir.save import save
from mx2onnx.verification.options import Arrays, VerifyOptions
from mx2onnx.verification.report import Report, VerificationError
from symbols.core.errors import FileError
from symbols.formats.atomic import PathLike, drafting

logger = logging.getLogger(__name__)


def export_model(
    sym: Any,
    params: Any = None,
    in_shapes: Any = None,
    in_types: Any = np.float32,
    onnx_file_path: PathLike = "model.onnx",
    verbose: bool = False,
    dynamic: bool = False,
    dynamic_input_shapes: Any = None,
    run_shape_inference: bool = False,
    input_type: Any = None,
    input_shape: Any = None,
    large_model: bool = False,
    *,
    opset_version: int | None = opsets.DEFAULT_OPSET,
    outputs: Sequence[str] | None = None,
    verify: bool = False,
    samples: Arrays | None = None,
    expect: Arrays | None = None,
    mxnet: PathLike | None = None,
    tolerance: float | None = None,
    outputs_only: bool = False,
    strict: bool = False,
    seed: int = 0,
) -> PathLike:
    """Write a model as ONNX, and return `onnx_file_path`. It takes the place of `mxnet.onnx.export_model`.

    Args:
        sym: A `Symbol`, a `HybridBlock`, or a path: a symbol file, a prefix, a folder or an archive.
        params: A .params file, a dict of arrays or `[arg_params, aux_params]`. With `None`, those beside `sym`.
        in_shapes: The inputs' shapes, as a list in graph order or a dict by name. Those not given are worked out.
        in_types: Their element types likewise, or one for all. The default gives way to a type that the graph fixes.
        verbose: Log each node, at level INFO.
        dynamic: Let the axes of `dynamic_input_shapes` vary or, without that, all that the weights leave free.
        dynamic_input_shapes: Like `in_shapes`, with `None` or a name for each axis that varies.
        run_shape_inference: Record the type and shape of every inner tensor in the file.
        input_type: The old name of `in_types`.
        input_shape: The old name of `in_shapes`.
        large_model: Put the weights in `<onnx_file_path>.data`, as happens by itself past 2 GB.
        opset_version: From 12 to 28.
        outputs: Inner tensors, such as `"fc1_output"`, at which to cut the graph.
        verify: Check the file as `verify` does. On a difference, raise `VerificationError` and write nothing.
        samples: Sample inputs to verify on. Setting this or any of the following arguments turns `verify` on.
        expect: The outputs that the original model gave for `samples`.
        mxnet: A Python interpreter with real MXNet, in which the original model is run as a further reference.
        tolerance: The largest relative error that passes.
        outputs_only: Compare only the outputs, and not each node.
        strict: Raise `VerificationError` if the result is inconclusive, too.
        seed: The seed of the randomly generated inputs.
    """
    opset = opsets.chosen(opset_version)
    options = VerifyOptions(
        samples=samples,
        expect=expect,
        mxnet=mxnet,
        tolerance=tolerance,
        outputs_only=outputs_only,
        strict=strict,
        seed=seed,
    )
    verification = options if verify or samples is not None or options != VerifyOptions() else None
    shapes = in_shapes if input_shape is None else input_shape
    dtypes = in_types if input_type is None else input_type
    dtypes = None if dtypes is np.float32 else dtypes
    if dynamic_input_shapes is not None and not dynamic:
        logger.warning("dynamic_input_shapes has no effect without dynamic=True")
    with open_source(
        sym, params, outputs, block_inputs=(dynamic_input_shapes if shapes is None else shapes, dtypes)
    ) as source:
        require_support(source.graph)
        described = (dynamic_input_shapes, dtypes, shapes) if dynamic else (shapes, dtypes)
        given = describe_inputs(source, *described)
        require_weights(source, given)
        inputs, _ = complete_inputs(source, given, open_declared=dynamic)
        for node in source.graph.steps if verbose else ():
            logger.info("converting %s", node)
        export(source, inputs, Path(onnx_file_path), opset, verification, large_model, run_shape_inference)
    return onnx_file_path


@dataclass(frozen=True)
class Exported:
    graph: Graph
    files: list[Path]
    report: Report | None


def export(
    source: Source,
    inputs: Sequence[Input],
    path: Path,
    opset: int,
    verification: VerifyOptions | None,
    external: bool = False,
    annotate: bool = False,
) -> Exported:
    """The file takes its place only once it is complete and, unless `verification` is `None`, verified."""
    with drafting(path) as draft:
        if any(path.exists() and path.samefile(file.path) for file in source.files.values()):
            raise FileError(f"cannot write {path}: it is one of the model's own files; choose another name")
        logger.debug("translating")
        graph = convert(source, inputs, opset)
        logger.debug("writing")
        files = save(graph, opset, draft, source.hashes(), external=external, annotate=annotate)
        report = None
        if verification is not None:
            from mx2onnx.verification.verifier import check  # which loads onnxruntime

            report = check(source, draft, inputs, verification, is_fresh=True)
            if not report.ok:
                raise VerificationError(report)
    return Exported(graph, [path, *(path.with_name(file.name) for file in files[1:])], report)
