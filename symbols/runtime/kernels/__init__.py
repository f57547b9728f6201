"""numba kernels: plain arrays in and out, with no knowledge of graphs.

`kernels.pooling` imports that module, and with it numba, on first use: a plain export should not pay for it.
"""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    if name.startswith("__"):
        raise AttributeError(name)
    return importlib.import_module(f"{__name__}.{name}")
