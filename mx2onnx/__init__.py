"""Convert Apache MXNet checkpoints to verified ONNX, with no MXNet installed.

Each name is imported on first use, so that a job loads only what it needs.
"""

import importlib
import logging
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mx2onnx.builder import Builder
    from mx2onnx.export import export_model
    from mx2onnx.graph import Value
    from mx2onnx.importer import from_pytorch, get_model_metadata, import_model, import_to_gluon
    from mx2onnx.plugins import PluginError
    from mx2onnx.registry import register
    from mx2onnx.support import get_operator_support
    from mx2onnx.verification.checking import verify
    from mx2onnx.verification.report import Report, VerificationError
    from symbols.dims import Type
    from symbols.errors import Error, FileError, GraphError, ShapeError, UnsupportedError
    from symbols.registry import Composite, Operator, operator
    from symbols.version import __version__

_HOMES = {
    "mx2onnx.builder": ("Builder",),
    "mx2onnx.export": ("export_model",),
    "mx2onnx.graph": ("Value",),
    "mx2onnx.importer": ("from_pytorch", "get_model_metadata", "import_model", "import_to_gluon"),
    "mx2onnx.plugins": ("PluginError",),
    "mx2onnx.registry": ("register",),
    "mx2onnx.support": ("get_operator_support",),
    "mx2onnx.verification.checking": ("verify",),
    "mx2onnx.verification.report": ("Report", "VerificationError"),
    "symbols.dims": ("Type",),
    "symbols.errors": ("Error", "FileError", "GraphError", "ShapeError", "UnsupportedError"),
    "symbols.registry": ("Composite", "Operator", "operator"),
    "symbols.version": ("__version__",),
}

__all__ = [name for names in _HOMES.values() for name in names]

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            importlib.import_module("mx2onnx.ops")  # ours are in the table before anyone replaces one
            return getattr(importlib.import_module(home), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
