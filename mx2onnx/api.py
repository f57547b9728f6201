"""The Python interface. The pipeline imports ONNX, which is slow, so each function imports only what it needs."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, cast

import numpy as np

from mx2onnx.options import (
    ConversionKeywords,
    ExportKeywords,
    ModelKeywords,
    VerifyKeywords,
    export_options,
    model_options,
    verify_options,
)
from mx2onnx.overwriting import HTML_REPORT, require_replaceable
from mx2onnx.results import ConversionResult, ExportResult, FolderResult, InspectResult, ModelResult
from mx2onnx.source.model import Source
from mx2onnx.source.options import Arrays, InputShapes, InputTypes, Model, Params
from mx2onnx.source.rewrites.outputs import heads_in_node_order
from mx2onnx.verification.report import Report, VerificationError
from symbols.core.errors import listing, require
from symbols.formats.atomic import PathLike, replacing

if TYPE_CHECKING:
    from mx2onnx.programs.exporting import Capture
    from mx2onnx.programs.replacing import Replacement

logger = logging.getLogger(__name__)


def export(
    source: Model, out: PathLike | None = None, *, report: PathLike | None = None, **keywords: Unpack[ExportKeywords]
) -> ExportResult:
    """Convert an MXNet model to ONNX and verify the result, as the command `mx2onnx export` does.

    Args:
        source: A `Symbol`, a Gluon block, or the path of a symbol file, a checkpoint prefix, a folder or an archive.
        out: The file to write. By default it is named after the model's files, in the current folder.
        report: An .html file to write the report to.

    Keyword Args:
        params: A .params file, a dict of arrays, or `[arg_params, aux_params]`. By default, the weights that were
            saved with the graph.
        epoch: The epoch of those weights. By default, the latest.
        model: The code that builds the network, such as `"my_net.py:Net(4)"`, if `source` is a path to weights alone.
        in_shapes: The input shapes, as a list in graph order or a dict by name. A string or `None` is a dynamic axis.
            Missing shapes are inferred.
        in_types: The input types, as a list, a dict, or one type for all.
        outputs: Tensors, such as `"fc1_output"`, to export in place of the graph's own outputs.
        inference: Keep only a training graph's predictions. This is automatic if unsupported operators read labels.
        ignore_attributes: Attributes that MXNet does not have, such as those of a fork, to ignore.
        zeros: Shell patterns, such as `"l*_init_*"`, for inputs to replace with zeros that follow the batch size.
        decode: `"retinaface"` adds that detector's anchors, box decoding and NMS, with the next four settings.
        anchors: The anchors of each stride in pixels, such as `{32: [512, 256], 16: [(104, 160), 64]}`.
        landmark_std: The factor of the landmarks' offsets. The default is 1.
        score_threshold: The score that a detection must exceed. The default is 0.5.
        nms_threshold: The overlap above which NMS drops a box. The default is 0.4.
        no_nms: End a detector at its decoded boxes and scores.
        image_input: Take uint8 RGB images with the shape (N, H, W, 3).
        bgr: The MXNet model expects BGR, so convert the RGB input.
        mean: Subtract this from the pixels: one value, or one for each channel in the MXNet model's order.
        std: Then divide by this.
        rename: New names for inputs and outputs, by their old names.
        node_order: List the outputs in the order of their nodes, as MXNet's exporter did.
        opset: The ONNX opset, from 12 to 28. The default is 17.
        target: The runtime to write the file for. Verification also runs the file there, if it can.
        precision: `"float16"`, or `"int8"`, which is calibrated on `samples` or else dynamic. Inputs and outputs keep
            their types.
        labels: Class names, or a file with one on each line, to store under the metadata key `labels`.
        external_data: Store the weights in `<out>.data`. This is automatic above 2 GB.
        force: Replace the file even if it is not an earlier export.
        verify: Check the file against the model before keeping it. This is the default.
        samples: Sample inputs: an .npz file, an image or a folder of images, a batch as a dict or a list, or a list or
            an iterator of batches.
        expect: The outputs that the original model gave for `samples`, in the same forms.
        mxnet: A Python interpreter with real MXNet, in which the original model is run as a further reference.
        tolerance: The largest relative error that passes or, with a `precision`, the largest loss.
        metric: With a `precision` and a `tolerance`, a loss of your own: a function of one batch's outputs in that
            precision and in float32, as two lists of arrays.
        outputs_only: Compare only the outputs, and not each node.
        strict: Treat an inconclusive result as a failure.
        seed: The seed of the randomly generated inputs.

    Returns:
        The fields of the JSON report. If verification fails, `ok` is false and no ONNX file is written.

    Raises:
        FileError: A file cannot be found, read or written.
        GraphError: The graph or an argument is invalid, or an input shape cannot be inferred.
        UnsupportedError: The model needs an operator that cannot be exported.

    Example:
        >>> result = mx2onnx.export("resnet-symbol.json", "resnet.onnx", in_shapes=[("N", 3, 224, 224)])
        >>> result.verification.status
        'verified'
    """
    from mx2onnx import pipeline

    is_path = isinstance(source, str | Path) or hasattr(source, "__fspath__")
    options = export_options(source, out if is_path else out or "model.onnx", keywords)
    if report is None:
        return pipeline.export(options)[0]

    from mx2onnx.reports.html import render_page

    require(out is None or Path(out).resolve() != Path(report).resolve(), "the model and the report need two names")
    require_replaceable(Path(report), HTML_REPORT, force=options.force, reads=options.named_files)
    with replacing(report) as page:  # opened first, so that a bad path is reported before the model is replaced
        result, _ = pipeline.export(options)
        name = str(source) if is_path else type(source).__name__
        page.write(render_page(Path(name).resolve().name, [ModelResult.of(result, name, name)]))
    return result


def export_all(
    folder: PathLike,
    out: PathLike,
    *,
    config: PathLike | None = None,
    jobs: int = 1,
    plugins: Sequence[PathLike] = (),
    **keywords: Unpack[ExportKeywords],
) -> FolderResult:
    """Convert every model below a folder, and write the reports, as the command `mx2onnx export-all` does.

    Args:
        folder: The folder to search.
        out: The folder to write. It is created if necessary.
        config: A TOML file with further flags for single models.
        jobs: How many models to convert at a time.
        plugins: Python files to run first. Each model gets a new process, which has nothing that this one registered.
        keywords: Those of `export`, for every model. `force` also converts the models that have not changed.

    Returns:
        The content of `report.json`. A model that cannot be converted has an `error`, and does not stop the others.
    """
    from mx2onnx.batch import export_folder
    from mx2onnx.batch.job import Settings

    require(keywords.get("metric") is None, "export_all cannot pass a metric to its processes; call export instead")
    require(jobs > 0, f"the number of jobs must be a positive number, not {jobs}")
    verification = export_options(folder, None, keywords).verification  # this reads any iterator, and finds mistakes
    settings = Settings(
        keywords | {"samples": verification.samples, "expect": verification.expect}, [*map(Path, plugins)]
    )
    return export_folder(Path(folder), Path(out), settings, Path(config) if config else None, jobs)


def capture(out: PathLike, *, save_samples: bool = False, **keywords: Unpack[ExportKeywords]) -> Capture:
    """Export every network that the code in a `with` block calls, in any thread, as `mx2onnx capture` does.

    Args:
        out: The folder for the ONNX files and the reports. It is created if necessary.
        save_samples: Also store the inputs and outputs of one call of each network.
        keywords: `opset`, `target`, `precision`, `external_data`, `force`, `verify`, `tolerance`, `strict` and `seed`,
            as for `export`.

    Returns:
        A context manager. When its block ends without an exception, it writes the files and sets its `result`, which
        is like that of `export_all`.

    Example:
        >>> with mx2onnx.capture("onnx") as capture:
        ...     predict("cat.jpg")
        >>> capture.result.ok
        True
    """
    from mx2onnx.programs.exporting import Capture

    return Capture(Path(out), keywords, save_samples)


def use_onnx(folder: PathLike, *, provider: str | None = None) -> Replacement:
    """From now on, answer every call of a network with its captured file, as `mx2onnx run --onnx` does.

    A call that no file answers raises a `FileError`.

    Args:
        folder: The folder that `capture` wrote.
        provider: onnxruntime's execution provider, such as `"CUDAExecutionProvider"` or `"cuda"`.

    Returns:
        An object whose `close` method, or the end of whose `with` block, lets the networks run as before.

    Example:
        >>> with mx2onnx.use_onnx("onnx"):
        ...     predict("dog.jpg")
    """
    from mx2onnx.programs.replacing import Replacement

    return Replacement(Path(folder), provider).start()


def inspect(source: Model, **keywords: Unpack[ModelKeywords]) -> InspectResult:
    """List a model's inputs, outputs and layers, and whatever blocks its export, as `mx2onnx inspect` does.

    The arguments are those of `export`.
    """
    from mx2onnx.inspection import inspect_model

    return inspect_model(model_options(source, {**keywords}))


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
    opset_version: int = 17,
    **keywords: Unpack[ConversionKeywords],
) -> PathLike:
    """Like `export`, with the signature of MXNet's `mxnet.onnx.export_model`.

    Args:
        sym: The model, in any form that `export` takes.
        params: Its weights.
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
        keywords: The other keywords of `export`.

    Returns:
        `onnx_file_path`.

    Raises:
        VerificationError: The export differs from the model. Nothing is written. For other errors, see `export`.

    Warns:
        UserWarning: Verification was inconclusive, the outputs are in another order than MXNet's exporter gave them,
            or those of a training graph were replaced with its predictions.

    Example:
        >>> export_model("resnet-symbol.json", "resnet-0000.params", [(1, 3, 224, 224)])
        'model.onnx'
    """
    from mx2onnx import pipeline

    shapes = in_shapes if input_shape is None else input_shape
    dtypes = in_types if input_type is None else input_type
    if dynamic_input_shapes is not None and not dynamic:
        logger.warning("dynamic_input_shapes has no effect without dynamic=True")
    given: ExportKeywords = {
        "params": params,
        "in_shapes": dynamic_input_shapes if dynamic else shapes,
        "in_types": None if dtypes is np.float32 else dtypes,
        "opset": opset_version,
        "external_data": large_model,
        **keywords,
    }
    options = export_options(sym, onnx_file_path, given)
    source = replace(options.source, examples=shapes if dynamic else None, declared_are_examples=dynamic)
    result, model = pipeline.export(replace(options, source=source, annotate=run_shape_inference))
    _raise_or_warn(result.verification)
    for node in model.source.graph.steps if verbose else ():
        logger.info("converted %s", node)
    if model.source.is_derived:
        warnings.warn("; ".join(result.changes), stacklevel=2)
    elif not (source.outputs or source.rewrites.inference or source.rewrites.no_nms):
        _warn_about_output_order(model.source, [output.name for output in result.outputs])
    return onnx_file_path


def _raise_or_warn(report: Report | None) -> None:
    """A failed verification is an error, and an inconclusive one a warning."""
    if report is not None and not report.ok:
        raise VerificationError(report)
    if report is not None and report.doubts:
        warnings.warn(report.verdict, stacklevel=3)


def _warn_about_output_order(source: Source, names: list[str]) -> None:
    """Code that was written for MXNet's exporter reads outputs by position, so it must learn of any difference."""
    if (heads := heads_in_node_order(source.graph)) != list(source.graph.heads):
        node_order = [names[source.graph.heads.index(head)] for head in heads]
        warnings.warn(
            f"the outputs are in the symbol's order ({listing(names)}), but MXNet's exporter wrote them in the order "
            f"of their nodes ({listing(node_order)}); read them by name, or pass node_order=True",
            stacklevel=3,
        )


def to_pytorch(
    sym: Model,
    params: Params | None = None,
    in_shapes: InputShapes | None = None,
    in_types: InputTypes | None = None,
    folder: PathLike | None = None,
    outputs: Sequence[str] | None = None,
    verify: bool = True,
    **keywords: object,
) -> ConversionResult:
    """Write a model as PyTorch code and weights, and verify them, as the command `mx2onnx to-pytorch` does.

    Args:
        sym: The model, in any form that `export` takes.
        params: Its weights.
        in_shapes: The input shapes, as a list in graph order or a dict by name. A string is a dynamic axis.
        in_types: The input types, as a list, a dict, or one type for all.
        folder: Where to write `model.py` and `model.safetensors`. By default it is named after the model's files.
        outputs: Tensors, such as `"fc1_output"`, to return in place of the graph's own outputs.
        verify: Check the code against the model before keeping it. This needs PyTorch.
        keywords: The other keywords of `export`, except those that describe the ONNX file, such as `opset`.

    Returns:
        The fields of the JSON report.

    Raises:
        VerificationError: The code differs from the model. Nothing is written. For other errors, see `export`.

    Warns:
        UserWarning: Verification was inconclusive.

    Example:
        >>> mx2onnx.to_pytorch("resnet-symbol.json", in_shapes=[("N", 3, 224, 224)], folder="resnet").files
        ['resnet/model.py', 'resnet/model.safetensors']
    """
    from mx2onnx import pytorch_pipeline

    given = {"params": params, "in_shapes": in_shapes, "in_types": in_types, "outputs": outputs, "verify": verify}
    result = pytorch_pipeline.to_pytorch(sym, folder, cast(ExportKeywords, given | keywords))
    _raise_or_warn(result.verification)
    return result


def verify(
    sym: Model,
    params: Params | None = None,
    onnx_file_path: PathLike = "model.onnx",
    inputs: Arrays | None = None,
    *,
    in_shapes: InputShapes | None = None,
    outputs: Sequence[str] | None = None,
    model: str | None = None,
    **keywords: Unpack[VerifyKeywords],
) -> Report:
    """Check that an ONNX file computes the same as the MXNet model that it came from.

    A file that was exported with rewrites, such as `image_input`, or with a `precision`, records them, and they are
    taken into account.

    Args:
        sym: The MXNet model, as for `export`.
        params: Its weights, as for `export`.
        onnx_file_path: The file to check. Any exporter may have written it.
        inputs: Sample inputs: like the `samples` of `export`. The rest are randomly generated.
        in_shapes: The shapes of the generated inputs, where the file has dynamic axes.
        outputs: The inner tensors at which the graph was cut for the export.
        model: The code that builds the network, as for `export`.
        keywords: `expect`, `mxnet`, `tolerance`, `outputs_only`, `strict` and `seed`, as for `export`.

    Returns:
        The report, whose `status` is "verified", "inconclusive" or "failed".

    Raises:
        FileError: A file is missing or damaged.
        GraphError: The file or the sample inputs do not fit the model's inputs and outputs.
        UnsupportedError: The model has an operator that is not supported.
        MemoryError: There is not enough memory to run the model.

    Example:
        >>> report = mx2onnx.verify("net-symbol.json", "net-0000.params", "net.onnx", "in.npz", expect="out.npz")
        >>> report.status
        'verified'
    """
    from mx2onnx import pipeline

    given: ExportKeywords = {"params": params, "samples": inputs, "in_shapes": in_shapes, **keywords}
    given |= {"outputs": outputs, "model": model}
    report = pipeline.verify_file(model_options(sym, given), Path(onnx_file_path), verify_options(given)).verification
    assert report is not None
    return report
