"""numba kernels. They take and return NumPy arrays, and know nothing about graphs.

A submodule such as ``kernels.pooling`` is imported on first use, because an export without verification does not need
numba and should not wait for it to load.
"""

import importlib
from types import ModuleType

from symbols.runtime.threads import setup_lock


def __getattr__(name: str) -> ModuleType:
    if name.startswith("__"):
        raise AttributeError(name)
    with setup_lock:
        return importlib.import_module(f"{__name__}.{name}")
