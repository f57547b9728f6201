"""The command line. Each command returns a report, which is printed as JSON or for people."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence

BAD_INPUT = 2


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0; 1 when verification fails; or 2 for bad input."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed then too
    try:
        from mx2onnx.cli.running import run  # in here, since imports take long enough to be interrupted

        return run(argv)
    except KeyboardInterrupt:
        print("mx2onnx: interrupted", file=sys.stderr)
        return BAD_INPUT
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BAD_INPUT
    finally:
        signal.signal(signal.SIGTERM, before)
