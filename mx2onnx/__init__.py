"""Convert Apache MXNet checkpoints to verified ONNX, with no MXNet installed."""

from mx2onnx import ops
from mx2onnx.builder import Builder
from mx2onnx.export import export_model
from mx2onnx.graph import Value
from mx2onnx.registry import register
from symbols.version import __version__

__all__ = ["Builder", "Value", "__version__", "export_model", "ops", "register"]
