"""MXNet's graph language and file formats, for inference: `import symbols as mx`."""

from symbols import attribute, autograd, base, context, executor, io, model, name, ndarray, ops, random, symbol
from symbols import ndarray as nd
from symbols import symbol as sym
from symbols.attribute import AttrScope
from symbols.base import MXNetError
from symbols.context import Context, cpu, cpu_pinned, current_context, gpu
from symbols.version import __version__

__all__ = [
    "AttrScope",
    "Context",
    "MXNetError",
    "__version__",
    "attribute",
    "autograd",
    "base",
    "context",
    "cpu",
    "cpu_pinned",
    "current_context",
    "executor",
    "gpu",
    "io",
    "model",
    "name",
    "nd",
    "ndarray",
    "ops",
    "random",
    "sym",
    "symbol",
]
