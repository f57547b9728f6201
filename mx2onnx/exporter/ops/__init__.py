"""The translations, in modules that mirror `symbols.ops`. Importing this package fills `mx2onnx.ir.registry`."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
