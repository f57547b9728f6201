"""PyTorch modules, by way of PyTorch's own ONNX exporter."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

from onnx import TensorProto

from mx2onnx.importer.model import Checkpoint, import_model
from symbols.core.errors import UnsupportedError

_SHORT_INTEGERS = (TensorProto.INT8, TensorProto.UINT8, TensorProto.INT16)


def from_pytorch(module: Any, example_inputs: Any, **options: Any) -> Checkpoint:
    """Import a `torch.nn.Module` as it computes in evaluation mode, and return `(symbol, arg_params, aux_params)`.

    `example_inputs` is a tensor or a sequence of them. Their shapes are fixed in the graph unless `dynamic_shapes`,
    which like any other option goes to `torch.onnx.export`, leaves axes open.
    """
    try:
        torch, onnxscript = import_module("torch"), import_module("onnxscript")
    except ImportError as error:
        raise UnsupportedError(f"from_pytorch needs {error.name}: pip install 'mx2onnx[torch]'") from error
    if isinstance(module, torch.jit.ScriptModule):
        raise UnsupportedError("PyTorch's exporter takes no TorchScript; give the module that it was made from")
    inputs = tuple(example_inputs) if isinstance(example_inputs, list | tuple) else (example_inputs,)
    # The exporter would take one tensor that is given twice for one input, and ignore the other.
    inputs, options = _cloned(torch, (inputs, options))
    defaults = {"dynamo": True, "verbose": False, "custom_translation_table": _additions(torch, onnxscript.opset18)}
    with tempfile.TemporaryDirectory() as folder, _exportable(torch, module, bool(options.get("dynamic_shapes"))):
        path = Path(folder) / f"{type(module).__name__}.onnx"
        try:
            torch.onnx.export(module, inputs, path, **defaults | options)
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise UnsupportedError(f"PyTorch cannot export {type(module).__name__} to ONNX: {cause}") from error
        return import_model(path)


def _cloned(torch: Any, nested: Any) -> Any:
    return torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, nested)


def _additions(torch: Any, op: Any) -> dict[Any, Callable[..., Any]]:
    """What PyTorch's exporter lacks, or writes for element types that ONNX's operator does not take."""

    def masked_select(x: Any, mask: Any) -> Any:
        return op.Compress(op.Expand(x, op.Shape(mask)), op.Reshape(op.Expand(mask, op.Shape(x)), [-1]))

    def sort(x: Any, dim: int = -1, descending: bool = False, stable: bool = True) -> Any:
        if not x.shape:
            return op.Identity(x), op.Constant(value_int=0)
        numbers = op.Cast(x, to=TensorProto.INT32) if x.dtype == TensorProto.BOOL else x
        values, indices = op.TopK(numbers, op.Gather(op.Shape(x), [dim]), axis=dim, largest=descending)
        return op.CastLike(values, x), indices

    def cumsum(x: Any, dim: int, dtype: int = -1) -> Any:
        dtype = x.dtype if dtype == -1 else dtype
        terms = op.Cast(x, to=dtype)
        terms = op.Cast(terms, to=TensorProto.INT64) if dtype in _SHORT_INTEGERS else terms
        return op.Cast(op.CumSum(terms, dim) if x.shape else terms, to=dtype)

    aten = torch.ops.aten
    sorts = dict.fromkeys((aten.sort.default, aten.sort.stable), sort)
    return {aten.masked_select.default: masked_select, aten.cumsum.default: cumsum, **sorts}


@contextmanager
def _exportable(torch: Any, module: Any, has_open_axes: bool) -> Iterator[None]:
    """Put the module in evaluation mode and steer the exporter round its faults, and afterwards undo it all."""

    def copy_results(_module: Any, _inputs: Any, results: Any) -> Any:
        """The exporter computes some float16 operators in float32, and loses the cast back if it comes last."""
        return _cloned(torch, results)

    def is_declared_causal(_mask: Any, is_causal: bool | None = None, _size: int | None = None) -> bool:
        """nn.Transformer would look at a mask's values to choose a faster path, which cannot be traced."""
        return bool(is_causal)

    with ExitStack() as undo:
        for each in module.modules():
            undo.callback(setattr, each, "training", each.training)
        undo.enter_context(module.eval().register_forward_hook(copy_results))
        layers = torch.nn.modules.transformer
        undo.enter_context(mock.patch.object(layers, "_detect_is_causal_mask", is_declared_causal, create=True))
        if has_open_axes and find_spec("torch.export._patches"):  # older versions lack it
            # The exporter keeps a sequence's length open only in its first step, and later writes in the example's.
            patches = import_module("torch.export._patches")
            for cell in ("lstm", "gru"):
                forget_kernels = getattr(torch.ops.aten, cell).input._dispatch_cache.clear
                forget_kernels()
                undo.callback(forget_kernels)
                undo.enter_context(getattr(patches, f"register_{cell}_while_loop_decomposition")())
        yield
