"""Loading the packages and files that add operators or replace translations."""

from __future__ import annotations

import functools
import importlib.metadata
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import symbols
from mx2onnx.ir.registry import TRANSLATIONS
from symbols.core.errors import Error

ENTRY_POINT = "mx2onnx.plugins"

_packages: set[str] = set()
"""The top-level module names of the loaded plugins."""


class PluginError(Error):
    """A plugin could not be loaded, or its code failed."""


@functools.cache
def load_installed_plugins() -> None:
    importlib.import_module("mx2onnx.exporter.ops")  # the built-in translations go first, so plugins can replace them
    for entry in sorted(importlib.metadata.entry_points(group=ENTRY_POINT), key=lambda each: each.name):
        _packages.add(entry.module.partition(".")[0])
        with blaming_plugins(loading=f"{entry.name!r} ({entry.value})"):
            entry.load()
            _check_translations()


def load_plugin_file(path: Path) -> None:
    """Run a plugin's Python file. It runs after the installed plugins, so its translations replace theirs."""
    load_installed_plugins()
    symbols.install_as_mxnet()
    name = _new_module_name()
    _packages.add(name)
    with blaming_plugins(loading=str(path)):
        run_python_file(path, name)
        _check_translations()


def _check_translations() -> None:
    """A call with the wrong number of arguments fails outside the plugin's code, and so could not be traced to it."""
    for declared, translation in TRANSLATIONS.items():
        is_plugins = getattr(translation, "__module__", "").partition(".")[0] in _packages
        if is_plugins and hasattr(declared, "run") and not declared.is_variadic():
            parameters = ["g", "op", *declared.parameters()]
            try:
                inspect.signature(translation).bind(*parameters)
            except TypeError:
                raise TypeError(f"the translation of {declared.__name__} must take ({', '.join(parameters)})") from None


def run_python_file(path: Path, module_name: str | None = None) -> ModuleType:
    """Run a file that the user has named, as a module."""
    module = ModuleType(module_name or _new_module_name())
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and type hints look the module up
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def _new_module_name() -> str:
    return f"mx2onnx_file_{len(sys.modules)}"


@contextmanager
def blaming_plugins(loading: str | None = None) -> Iterator[None]:
    """Turn an exception from a plugin's code into a `PluginError` that gives the line.

    `loading` names a plugin that is being loaded. Every exception is then attributed to it.
    """
    try:
        yield
    except Exception as error:  # someone else's code may raise anything
        lines = [
            f"{frame.f_code.co_filename}, line {number}"
            for frame, number in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").partition(".")[0] in _packages
        ]
        if not loading and (isinstance(error, Error | MemoryError) or not lines):
            raise
        plugin = f"plugin {loading} cannot be loaded" if loading else "a plugin failed"
        raise PluginError(": ".join([plugin, *lines[-1:], type(error).__name__, str(error)])) from error
