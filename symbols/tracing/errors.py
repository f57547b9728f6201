"""Tracing errors, and finding the line of the model's code that caused one."""

from __future__ import annotations

import ast
import functools
import linecache
import sys
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import NamedTuple

from symbols.core.errors import UnsupportedError

# All other modules count as the model's code.
_SUPPORT_PACKAGES = {"symbols", "mx2onnx", "numpy", *sys.stdlib_module_names}


class TraceError(UnsupportedError):
    """Python code does something that a graph cannot reproduce."""


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"

    def is_check(self) -> bool:
        """Whether the line is in an `assert`, or in the condition of an `if` that only raises an exception."""
        return self.line in _check_lines("".join(linecache.getlines(self.file)))


def is_model_code(module_name: str) -> bool:
    return module_name.partition(".")[0] not in _SUPPORT_PACKAGES


def innermost_location(frames: Iterable[tuple[FrameType, int]]) -> Location | None:
    """Return the first of the frames that runs the model's code."""
    for frame, line in frames:
        if is_model_code(frame.f_globals.get("__name__", "")):
            return Location(frame.f_code.co_filename, line)
    return None


def current_location() -> Location:
    """Return the line of the model's code that is running."""
    return innermost_location(traceback.walk_stack(sys._getframe())) or Location("<unknown file>", 0)


@functools.lru_cache(maxsize=32)
def _check_lines(source: str) -> set[int]:
    nodes = list(ast.walk(ast.parse(source)))
    # An exception that is caught steers the code like any other branch.
    caught = {inner for node in nodes if isinstance(node, ast.Try) and node.handlers for inner in ast.walk(node)}
    conditions = [
        node.test
        for node in nodes
        if isinstance(node, ast.Assert) or (isinstance(node, ast.If) and isinstance(node.body[0], ast.Raise))
        if node not in caught
    ]
    return {line for test in conditions for line in range(test.lineno, (test.end_lineno or test.lineno) + 1)}
