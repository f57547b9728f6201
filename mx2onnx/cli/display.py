"""Reports and progress for people. Whatever came from a model is shown as text, never as markup or control codes."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

_LIBRARIES = ("mx2onnx", "symbols")
_UNWRAPPED = 10_000
_TRACE_ROWS = 30

Report = Mapping[str, Any]


def printable(text: str, keep: str = "\n") -> str:
    """With an escape for each character that is a control code, or that the terminal's encoding lacks."""
    escaped = "".join(char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in text)
    encoding = sys.stdout.encoding or "utf-8"
    return escaped.encode(encoding, "backslashreplace").decode(encoding)


class _Announcer(logging.Handler):
    """Messages go to standard error. Those at debug level name the stage of the work, for the progress bar."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress, self._task = progress, progress.add_task("reading", total=None)

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(record.getMessage(), keep="")
        if record.levelno > logging.DEBUG:
            self._progress.console.print(Text(message), soft_wrap=True)
        else:
            done, total = getattr(record, "progress", (0, None))
            self._progress.update(self._task, description=message, completed=done, total=total)


@contextmanager
def showing_progress(quiet: bool) -> Iterator[None]:
    console = Console(stderr=True, quiet=quiet)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    progress = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    announcer, loggers = _Announcer(progress), [logging.getLogger(name) for name in _LIBRARIES]
    for logger in loggers:
        logger.setLevel(logging.DEBUG)
        logger.addHandler(announcer)
    try:
        with progress if console.is_terminal else nullcontext():
            yield
    finally:
        for logger in loggers:
            logger.setLevel(logging.NOTSET)
            logger.removeHandler(announcer)


def show(command: str, report: Report) -> None:
    if command == "ops":
        _table(("operator", "aliases"), ((x["name"], " ".join(x["aliases"])) for x in report["operators"]))
        _line(f"{len(report['operators'])} operators at opset {report['opset']}")
    if "inputs" in report:
        roles = ((role, x) for role in ("input", "output") for x in report[f"{role}s"])
        _table(("", "name", "type", "shape"), ((role, x["name"], x["dtype"] or "?", _shape(x)) for role, x in roles))
    if command == "inspect":
        _show_layers(report)
    if report.get("verification"):
        _show_verification(report["verification"])
    elif "verification" in report:
        _line("not verified")
    if "foreign_operators" in report:
        foreign = ", ".join(report["foreign_operators"])
        _line(f"real MXNet cannot load it, for lack of: {foreign}" if foreign else "real MXNet 1.9.1 can load it")
    if "files" in report:
        _line(f"wrote {', '.join(report['files']) or 'nothing; --no-verify writes it regardless'}")


def _show_layers(report: Report) -> None:
    rows = (
        (x["name"], x["outputs"][0]["name"], x["operator"], _shape(x["outputs"][0]), f"{x['parameters']:,}")
        for x in report["layers"]
    )
    _table(("layer", "first output", "operator", "shape", "parameters"), rows)
    megabytes = report["weight_bytes"] / 1e6
    _line(f"{len(report['layers']):,} layers, {report['parameters']:,} parameters, {megabytes:.1f} MB of weights")
    for kind, nodes in report["unsupported"].items():
        _line(f"unsupported: {kind}, at {', '.join(nodes)}")
    if report["missing_weights"]:
        _line(f"weights with no saved value: {', '.join(report['missing_weights'])}")
    for line in "\n".join(report["notes"]).splitlines():
        _line(line)


def _show_verification(report: Report) -> None:
    for shapes in report["input_shapes"]:
        listed = [f"{name}={','.join(map(str, shape))}" for name, shape in shapes.items()]
        _line(f"ran on {' '.join(listed[:8]) or 'no inputs'}" + " ..." * (len(listed) > 8))
    if trace := report["trace"]:
        step = max(1, len(trace) // _TRACE_ROWS)
        shown = [x for at, x in enumerate(trace) if at < _TRACE_ROWS // 3 or (len(trace) - 1 - at) % step == 0]
        rows = ((x["node"], x["operator"], _error(x["own_error"]), _error(x["total_error"])) for x in shown)
        _table(("node", "operator", "error it adds", "error so far"), rows)
        if len(shown) < len(trace):
            _line(f"({len(shown)} of {len(trace)} tensors; --json lists all)")
    for note in report["notes"]:
        _line(f"note: {note}")
    if report["ok"]:
        _line(report["verdict"])


def _error(value: float | None) -> str:
    return "infinite" if value is None else f"{value:.1e}"


def _shape(tensor: Report) -> str:
    shape = tensor["shape"]
    return "?" if shape is None else f"({', '.join('?' if dim is None else str(dim) for dim in shape)})"


def _line(text: str) -> None:
    print(printable(text, keep=""))


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell, keep="")) for cell in row))
    Console(width=None if sys.stdout.isatty() else _UNWRAPPED).print(table)
