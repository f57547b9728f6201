"""PyTorch modules, by way of PyTorch's own ONNX exporter."""

from __future__ import annotations

import importlib
import tempfile
from pathlib import Path
from typing import Any

from mx2onnx.importer.model import Checkpoint, import_model
from symbols.errors import UnsupportedError


def from_pytorch(module: Any, example_inputs: Any, **options: Any) -> Checkpoint:
    """Import a `torch.nn.Module` as it computes in evaluation mode, and return `(symbol, arg_params, aux_params)`.

    `example_inputs` is a tensor or a sequence of them. Their shapes are fixed in the graph unless `dynamic_shapes`,
    which like any other option goes to `torch.onnx.export`, leaves axes open.
    """
    try:
        torch = importlib.import_module("torch")
        op = importlib.import_module("onnxscript").opset18
    except ImportError as error:
        raise UnsupportedError(f"from_pytorch needs {error.name}: pip install 'mx2onnx[torch]'") from error

    def masked_select(x: Any, mask: Any) -> Any:
        """PyTorch's exporter lacks it."""
        return op.Compress(op.Expand(x, op.Shape(mask)), op.Reshape(op.Expand(mask, op.Shape(x)), [-1]))

    translations = {torch.ops.aten.masked_select.default: masked_select}
    options = {"dynamo": True, "verbose": False, "custom_translation_table": translations, **options}
    inputs = tuple(example_inputs) if isinstance(example_inputs, list | tuple) else (example_inputs,)
    modes = {each: each.training for each in module.modules()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{type(module).__name__}.onnx"
        try:
            torch.onnx.export(module.eval(), inputs, path, **options)
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise UnsupportedError(f"PyTorch cannot export {type(module).__name__} to ONNX: {cause}") from error
        finally:
            for each, training in modes.items():
                each.training = training
        return import_model(path)
