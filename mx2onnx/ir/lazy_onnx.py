"""The `onnx` package, imported when it is first used.

Importing it is slow: up to a second, depending on the version of `ml_dtypes`. `mx2onnx inspect` loads the translations
only to see which exist, so every module that they import gets `onnx` from here.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = ["onnx"]

if TYPE_CHECKING:
    import onnx
else:

    class _LazyOnnx:
        def __getattr__(self, name: str) -> object:
            value = vars(self)[name] = getattr(importlib.import_module("onnx"), name)
            return value

    onnx = _LazyOnnx()
