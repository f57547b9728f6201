"""`mx.contrib`: other names for namespaces that live elsewhere."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Any

from symbols.ndarray import contrib as ndarray
from symbols.symbol import contrib as symbol

__all__ = ["nd", "ndarray", "sym", "symbol"]

nd, sym = ndarray, symbol


def __getattr__(name: str) -> Any:
    if name != "onnx":
        raise AttributeError(f"{__name__} has no {name!r}")
    return importlib.import_module("mx2onnx")


class _Converter(ModuleType):
    """Lets `from symbols.onnx import export_model` work, and loads nothing until a public name is asked for."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(importlib.import_module("mx2onnx"), name)


sys.modules.update({name: _Converter(name) for name in ("symbols.onnx", f"{__name__}.onnx")})
