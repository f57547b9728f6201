"""Loading the packages and files that add operators or replace translations."""

from __future__ import annotations

import functools
import importlib.metadata
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from symbols.core.errors import Error

ENTRY_POINT = "mx2onnx.plugins"

_packages: set[str] = set()
"""The top-level modules of the plugins that are loaded."""


class PluginError(Error):
    """A plugin could not be loaded, or its code failed."""


@functools.cache
def load_installed_plugins() -> None:
    importlib.import_module("mx2onnx.exporter.ops")  # our translations first, since a plugin may replace them
    for entry in sorted(importlib.metadata.entry_points(group=ENTRY_POINT), key=lambda each: each.name):
        _packages.add(entry.module.partition(".")[0])
        with blaming_plugins(loading=f"{entry.name!r} ({entry.value})"):
            entry.load()


def load_plugin_file(path: Path) -> None:
    """Run a file of Python. It comes after the installed plugins, so that it has the last word."""
    load_installed_plugins()
    with blaming_plugins(loading=str(path)):
        loader = SourceFileLoader(f"mx2onnx_plugin_{len(sys.modules)}", str(path))
        module = sys.modules[loader.name] = ModuleType(loader.name)  # where its annotations will be looked up
        module.__file__ = str(path)
        _packages.add(loader.name)
        loader.exec_module(module)


@contextmanager
def blaming_plugins(loading: str | None = None) -> Iterator[None]:
    """Report what a plugin's code raises as a `PluginError`, with the line at which it did."""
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
        plugin = f"plugin {loading} cannot be loaded" if loading else "a plugin fails"
        raise PluginError(": ".join([plugin, *lines[-1:], type(error).__name__, str(error)])) from error
