"""Running one command, and turning its outcome into output and an exit status."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence

from mx2onnx.cli import BAD_INPUT, commands, display
from symbols.core.errors import Error

_NOT_VERIFIED = 1


def run(argv: Sequence[str] | None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    try:
        args = commands.parser().parse_args(words)
        with display.showing_progress(args.quiet):
            report = commands.perform(args)
    except (Error, MemoryError) as error:
        message = str(error) if isinstance(error, Error) else f"out of memory ({error}); try smaller --input sizes"
        print(f"mx2onnx: error: {display.printable(message)}", file=sys.stderr)
        if "--json" in words:
            print(json.dumps({"ok": False, "error": {"kind": type(error).__name__, "message": message}}, indent=2))
        return BAD_INPUT
    if args.json:
        print(json.dumps(report, indent=2, allow_nan=False))
    elif not args.quiet:
        display.show(args.command, report)
    if not report["ok"] and isinstance(verification := report["verification"], dict):
        print(f"mx2onnx: {display.printable(verification['verdict'])}", file=sys.stderr)
    sys.stdout.flush()
    return 0 if report["ok"] else _NOT_VERIFIED
