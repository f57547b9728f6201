"""Anything that maps a model's inputs to its outputs, and so can take part in a verification."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from symbols.core.dims import Array
from symbols.core.errors import Error


@dataclass(frozen=True)
class Evaluator:
    """A reference that says what the outputs should be, or a runtime that runs the ONNX file.

    Attributes:
        name: What the report calls it, such as "MXNet" or "OpenVINO".
        run: Maps the ONNX file's inputs, by name, to its outputs, in order. It is called once for each set of inputs.
        version: The version of the library behind it, for the report.
    """

    name: str
    run: Callable[[Mapping[str, Array]], Sequence[Array | None]]
    version: str | None = None

    def record(self, feeds: Sequence[Mapping[str, Array]]) -> Recording:
        return Recording(self.name, [self.run(feed) for feed in feeds], self.version)


Runtime: TypeAlias = Callable[[Path], Evaluator]
"""Loads an ONNX file into a runtime."""


@dataclass(frozen=True)
class Recording:
    """The outputs that a reference or a runtime gave for each set of inputs, with `None` for any that it lacks."""

    name: str
    runs: Sequence[Sequence[Array | None]]
    version: str | None = None
    caveat: str | None = None
    """What limits its value as a reference, for the report's notes."""


class RuntimeFailure(Error):
    """A runtime could not load or run the ONNX file, which fails the verification."""
