"""Stops model code from downloading weights while it builds a model."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from symbols.core.errors import FileError

_forbidden = ContextVar("downloads_forbidden", default=False)


class _DownloadAttempt(BaseException):
    """Not an `Exception`, so that a library's retry loop does not catch it."""


@contextmanager
def no_downloads() -> Iterator[None]:
    """Turn any network access by the current thread into an error, before a request is sent.

    Raises:
        FileError: The code inside the `with` block looked up a host or opened a connection.
    """
    _install_audit_hook()
    token = _forbidden.set(True)
    try:
        yield
    except _DownloadAttempt as attempt:
        raise FileError(
            f"the model's code tried to download from {attempt}, and downloads are disabled. Your weights file"
            " replaces any pretrained weights, so pass pretrained=False and, for GluonCV models, pretrained_base=False."
            " If the code needs the file anyway, put it where the code looks for it (usually ~/.mxnet/models)"
        ) from None
    finally:
        _forbidden.reset(token)


@functools.cache
def _install_audit_hook() -> None:
    # Unlike a patched `socket`, an audit hook leaves other threads alone. It cannot be removed, so it is added once.
    sys.addaudithook(_refuse_network_access)


def _refuse_network_access(event: str, args: tuple[object, ...]) -> None:
    if not event.startswith("socket.") or not _forbidden.get():
        return
    if event == "socket.getaddrinfo":
        raise _DownloadAttempt(args[0])
    if event == "socket.connect" and isinstance(address := args[1], tuple):  # a Unix socket's address is a path
        raise _DownloadAttempt(address[0])
