"""MXNet's Python interface and file formats, for inference on a CPU.

Use `import symbols as mx`, or call `symbols.install_as_mxnet()` so that `import mxnet` loads this package.
"""

import importlib as _importlib
from types import ModuleType as _Module

from symbols import (
    attribute,
    autograd,
    base,
    context,
    contrib,
    executor,
    gluon,
    image,
    initializer,
    io,
    metric,
    model,
    module,
    name,
    ndarray,
    numpy,
    numpy_extension,
    operator,
    ops,
    random,
    recordio,
    registry,
    rnn,
    symbol,
    test_utils,
    util,
    visualization,
)
from symbols import initializer as init
from symbols import module as mod
from symbols import ndarray as nd
from symbols import numpy as np
from symbols import numpy_extension as npx
from symbols import symbol as sym
from symbols import visualization as viz
from symbols.attribute import AttrScope
from symbols.base import MXNetError
from symbols.compat import converter as _converter
from symbols.compat import training as _training
from symbols.compat.alias import install_as_mxnet
from symbols.context import Context, cpu, cpu_pinned, current_context, gpu
from symbols.core.errors import suggestion as _suggestion
from symbols.core.version import __version__
from symbols.util import is_np_array, is_np_shape, use_np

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
    "image",
    "init",
    "initializer",
    "install_as_mxnet",
    "io",
    "is_np_array",
    "is_np_shape",
    "metric",
    "mod",
    "model",
    "module",
    "name",
    "nd",
    "ndarray",
    "np",
    "npx",
    "numpy",
    "numpy_extension",
    "operator",
    "ops",
    "random",
    "recordio",
    "registry",
    "rnn",
    "sym",
    "symbol",
    "test_utils",
    "use_np",
    "util",
    "visualization",
    "viz",
]

_training.add_placeholders()
_converter.register_modules()


def __getattr__(attribute_name: str) -> _Module:
    if attribute_name != "onnx":
        raise AttributeError(f"mx.{attribute_name} is not supported{_suggestion(attribute_name, __all__)}")
    return _importlib.import_module("mx2onnx")
