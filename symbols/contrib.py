"""`mx.contrib`: other names for namespaces that live elsewhere."""

from __future__ import annotations

from typing import Any

import symbols
from symbols.ndarray import contrib as ndarray
from symbols.symbol import contrib as symbol

nd, sym = ndarray, symbol


def __getattr__(name: str) -> Any:
    if name != "onnx":
        raise AttributeError(f"{__name__} has no {name!r}")
    return symbols.onnx
