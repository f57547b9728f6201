"""`export_model`: the Python interface to the export pipeline, with the arguments of MXNet's own exporter."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mx2onnx.exporter.loading.request import InputShapes, InputTypes, Model, Params
from mx2onnx.exporter.model import ModelOptions
from mx2onnx.ir import opsets
from mx2onnx.pipeline import ExportOptions, export
from mx2onnx.verification.options import Arrays, VerifyOptions
from mx2onnx.verification.report import VerificationError
from symbols.formats.atomic import PathLike

logger = logging.getLogger(__name__)


def export_model(
    sym: Model,
    params: Params | None = None,
    in_shapes: InputShapes | None = None,
    in_types: InputTypes | None = np.float32,
    onnx_file_path: PathLike = "model.onnx",
    verbose: bool = False,
    dynamic: bool = False,
    dynamic_input_shapes: InputShapes | None = None,
    run_shape_inference: bool = False,
    input_type: InputTypes | None = None,
    input_shape: InputShapes | None = None,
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
    """Export an MXNet model to ONNX. This replaces `mxnet.onnx.export_model`.

    Args:
        sym: A `Symbol`, a `HybridBlock`, or the path of a symbol file, a checkpoint prefix, a folder or an archive.
        params: A .params file, a dict of arrays, or `[arg_params, aux_params]`. By default, the weights that were
            saved with `sym`.
        in_shapes: The input shapes, as a list in graph order or a dict by name. Missing shapes are inferred.
        in_types: The input types, as a list, a dict, or one type for all. With the default, a type that the graph
            fixes takes precedence.
        onnx_file_path: The file to write.
        verbose: Log each converted node at level INFO.
        dynamic: Use the dynamic axes of `dynamic_input_shapes`. Without that argument, make every axis dynamic that
            the model allows.
        dynamic_input_shapes: Like `in_shapes`, with `None` or a name for each dynamic axis.
        run_shape_inference: Record the type and shape of every intermediate tensor in the file.
        input_type: The old name of `in_types`.
        input_shape: The old name of `in_shapes`.
        large_model: Store the weights in `<onnx_file_path>.data`. This is automatic above 2 GB.
        opset_version: The ONNX opset, from 12 to 28.
        outputs: Tensors, such as `"fc1_output"`, to export in place of the graph's own outputs.
        verify: Check the file against the model, as `mx2onnx.verify` does, before keeping it.
        samples: Sample inputs to verify on. Setting this or any of the following arguments turns `verify` on.
        expect: The outputs that the original model gave for `samples`.
        mxnet: A Python interpreter with real MXNet, in which the original model is run as a further reference.
        tolerance: The largest relative error that passes.
        outputs_only: Compare only the outputs, and not each node.
        strict: Raise `VerificationError` if the result is inconclusive, too.
        seed: The seed of the randomly generated inputs.

    Returns:
        `onnx_file_path`.

    Raises:
        FileError: A file cannot be found, read or written.
        GraphError: The graph or an argument is invalid, or an input shape cannot be inferred.
        UnsupportedError: The model needs an operator that cannot be exported.
        VerificationError: The export differs from the model. Nothing is written.

    Example:
        >>> export_model("resnet-symbol.json", "resnet-0000.params", [(1, 3, 224, 224)], verify=True)
        'model.onnx'
    """
    shapes = in_shapes if input_shape is None else input_shape
    dtypes = in_types if input_type is None else input_type
    if dynamic_input_shapes is not None and not dynamic:
        logger.warning("dynamic_input_shapes has no effect without dynamic=True")
    verification = VerifyOptions(
        samples=samples,
        expect=expect,
        mxnet=mxnet,
        tolerance=tolerance,
        outputs_only=outputs_only,
        strict=strict,
        seed=seed,
    )
    options = ExportOptions(
        model=ModelOptions(
            model=sym,
            params=params,
            outputs=outputs,
            shapes=dynamic_input_shapes if dynamic else shapes,
            dtypes=None if dtypes is np.float32 else dtypes,
            examples=shapes if dynamic else None,
        ),
        path=Path(onnx_file_path),
        opset=opset_version,
        dynamic=dynamic,
        external_data=large_model,
        annotate=run_shape_inference,
        verify=verify or samples is not None or verification != VerifyOptions(),
        verification=verification,
    )
    result = export(options)
    if result.report is not None and not result.report.ok:
        raise VerificationError(result.report)
    if verbose:
        for node in result.source.graph.steps:
            logger.info("converted %s", node)
    return onnx_file_path
