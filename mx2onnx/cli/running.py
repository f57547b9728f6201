"""Running one command: handling signals, printing its report, and choosing the exit status."""

from __future__ import annotations

import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from mx2onnx.cli import ExitStatus, commands, display
from mx2onnx.cli.failures import Failure, exit_status_of
from mx2onnx.cli.progress import showing_progress
from mx2onnx.cli.signals import interruptible
from symbols.formats.atomic import is_standard_output


def run(words: Sequence[str]) -> ExitStatus:
    """Run the command that `words` spell out. A stop signal raises `KeyboardInterrupt`."""
    with interruptible() as written:
        try:
            args = commands.parser().parse_args(words)
            if args.command != "run":
                return _run_command(args, written)
            commands.perform(args)
        except Exception as error:
            failure = Failure.from_exception(error)
            _print_error(f"error: {failure.message}")
            if "--json" in words:
                with suppress(OSError):
                    _write(sys.stdout, json.dumps(failure.report(), indent=2) + "\n")
            return failure.status
        finally:
            with suppress(OSError):
                _write(sys.stdout, "")  # flushes the text of --help
    commands.run.execute(args)  # a user's program has its own signal handlers, output and exit status


def _run_command(args: Namespace, written: Sequence[Path]) -> ExitStatus:
    with showing_progress(args.quiet):
        report = commands.perform(args)
    status = exit_status_of(report)
    out = getattr(args, "out", None)
    stream = sys.stderr if out and is_standard_output(out) else sys.stdout  # keep the report out of the model
    try:
        if args.json:
            _write(stream, json.dumps(report, indent=2, allow_nan=False) + "\n")
        elif not args.quiet:
            _write(stream, display.format_report(args.command, report, stream))
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` has simply seen enough
            _print_error(f"cannot print the report: {error.strerror}")
        if not written:  # status 2 promises that no file has changed
            status = max(status, ExitStatus.BAD_INPUT)
    for line in display.failure_lines(report):
        _print_error(line)
    return status


def _print_error(message: str) -> None:
    with suppress(OSError):
        _write(sys.stderr, f"mx2onnx: {display.printable(message, multiline=True)}\n")


def _write(stream: TextIO | None, text: str) -> None:
    """Write and flush. The stream is `None` if the process was started with it closed."""
    if stream is None:
        return
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError:
        # Python flushes the stream again when it exits, and a second failure would change the exit status.
        with open(os.devnull, "wb") as null:
            os.dup2(null.fileno(), stream.fileno())
        raise
