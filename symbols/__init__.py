"""MXNet's graph language and file formats, for inference: `import symbols as mx`."""

import importlib as _importlib
from types import ModuleType as _Module

from symbols import (
    attribute,
    autograd,
    base,
    context,
    contrib,
    executor,
    initializer,
    io,
    model,
    module,
    name,
    ndarray,
    ops,
    random,
    symbol,
    visualization,
)
from symbols import initializer as init
from symbols import module as mod
from symbols import ndarray as nd
from symbols import symbol as sym
from symbols import visualization as viz
from symbols.attribute import AttrScope
from symbols.base import MXNetError
from symbols.context import Context, cpu, cpu_pinned, current_context, gpu
from symbols.core.version import __version__

__all__ = [
    "AttrScope",
    "Context",
    "MXNetError",
    "__version__",
    "attribute",
    "autograd",
    "base",
    "context",
    "contrib",
    "cpu",
    "cpu_pinned",
    "current_context",
    "executor",
    "gluon",
    "gpu",
    "init",
    "initializer",
    "io",
    "mod",
    "model",
    "module",
    "name",
    "nd",
    "ndarray",
    "ops",
    "random",
    "sym",
    "symbol",
    "visualization",
    "viz",
]

_ON_FIRST_USE = {"gluon": "symbols.gluon", "onnx": "mx2onnx"}


def __getattr__(attribute_name: str) -> _Module:
    if attribute_name not in _ON_FIRST_USE:
        raise AttributeError(f"symbols has no {attribute_name!r}; docs/migrating.md lists what it has of MXNet")
    return _importlib.import_module(_ON_FIRST_USE[attribute_name])
