"""Loading the packages and files that add operators or replace translations."""

from __future__ import annotations

import functools
import importlib.metadata
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from symbols.errors import Error

ENTRY_POINT = "mx2onnx.plugins"


class PluginError(Error):
    """A plugin could not be loaded."""


@functools.cache
def load_installed_plugins() -> None:
    importlib.import_module("mx2onnx.ops")  # our translations first, since a plugin may replace them
    for entry in sorted(importlib.metadata.entry_points(group=ENTRY_POINT), key=lambda each: each.name):
        with _loading(f"{entry.name!r} ({entry.value})"):
            entry.load()


def load_plugin_file(path: Path) -> None:
    """Run a file of Python. It comes after the installed plugins, so that it has the last word."""
    load_installed_plugins()
    with _loading(str(path)):
        loader = SourceFileLoader(f"mx2onnx_plugin_{len(sys.modules)}", str(path))
        module = sys.modules[loader.name] = ModuleType(loader.name)  # where its annotations will be looked up
        module.__file__ = str(path)
        loader.exec_module(module)


@contextmanager
def _loading(plugin: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # someone else's code may raise anything
        raise PluginError(f"plugin {plugin} cannot be loaded: {type(error).__name__}: {error}") from error
