"""The exit status of a report, and the report for an exception."""

from __future__ import annotations

import platform
import traceback
from dataclasses import dataclass

from mx2onnx.cli import ExitStatus
from mx2onnx.cli.results import Result
from symbols.core.errors import Error
from symbols.core.version import __version__

_FRAMES_SHOWN = 6


def exit_status_of(report: Result) -> ExitStatus:
    """A report may state its status, as that of export-all does."""
    if isinstance(stated := report.get("exit_status"), int):
        return ExitStatus(stated)
    return ExitStatus.SUCCESS if report["ok"] else ExitStatus.NOT_VERIFIED


@dataclass(frozen=True)
class Failure:
    """Why a command could not finish."""

    status: ExitStatus
    kind: str
    message: str

    @classmethod
    def from_exception(cls, error: Exception) -> Failure:
        kind = type(error).__name__
        if isinstance(error, Error):
            return cls(ExitStatus.BAD_INPUT, kind, str(error))
        if isinstance(error, MemoryError):
            return cls(ExitStatus.BAD_INPUT, kind, f"out of memory ({error}); try smaller --input sizes")
        stack = "".join(traceback.format_tb(error.__traceback__, limit=-_FRAMES_SHOWN))
        message = (
            f"internal error: {kind}: {error}\n{stack}"
            f"This is a bug in mx2onnx {__version__} (Python {platform.python_version()}, {platform.system()}). "
            "Please file a bug report with this message and the command that you ran."
        )
        return cls(ExitStatus.INTERNAL_ERROR, kind, message)

    def report(self) -> Result:
        return {"ok": False, "error": {"kind": self.kind, "message": self.message}}
