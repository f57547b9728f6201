"""The operators, one family a module. Importing this package fills the table in `symbols.core.registry`."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
