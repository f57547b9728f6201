"""The exceptions that `symbols` and `mx2onnx` raise for bad input, and helpers for their messages."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class Error(Exception):
    """Base class of all errors about the input. The message says what is wrong and where."""

    place: object = None
    """The file or node that the message begins with."""


class FileError(Error):
    """A file cannot be found, read or written, or is not of the expected format."""


class GraphError(Error, ValueError):
    """A graph, an attribute or an argument is not valid."""


class ShapeError(GraphError):
    """A shape or an element type does not match, or cannot be inferred."""


class UnsupportedError(Error, NotImplementedError):
    """The input is valid in MXNet, but uses a feature that is not supported."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Prefix the message of any `Error` that the block raises with `place`, such as a file or a node."""
    try:
        yield
    except Error as error:
        error.args, error.place = (f"{place}: {error}",), place
        raise


def require(condition: object, problem: str) -> None:
    """Raise a `GraphError` with the message `problem` unless the condition is true."""
    if not condition:
        raise GraphError(problem)


def inference_only(feature: str) -> UnsupportedError:
    return UnsupportedError(f"{feature} is not supported: only inference on a CPU is; remove that part of the code")


def listing(names: Sequence[str], most: int = 6) -> str:
    """Format names for a message: the first few, and how many more there are."""
    shown = ", ".join(map(repr, names[:most])) or "none"
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def suggestion(name: str, known: Iterable[str]) -> str:
    """The closest known names, as a clause to append to a message about a misspelt name. It is empty if none is."""
    near = get_close_matches(name[:200], list(known), n=3, cutoff=0.7)
    return f" (nearest: {', '.join(map(repr, near))})" if near else ""
