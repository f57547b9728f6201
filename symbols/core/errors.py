"""The one family of exceptions that bad input raises, here and in mx2onnx."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class Error(Exception):
    """The input cannot be used; the message says where and why."""

    place: object = None
    """The file or node that the message begins with."""


class FileError(Error):
    """A file cannot be found, read or written, or is not of the expected format."""


class GraphError(Error, ValueError):
    """A graph, an attribute or an argument is not valid."""


class ShapeError(GraphError):
    """A shape or an element type does not fit, or cannot be worked out."""


class UnsupportedError(Error, NotImplementedError):
    """The input is valid MXNet, and cannot be done right here."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place`, such as a file or a node, in front of the message of any `Error` raised inside."""
    try:
        yield
    except Error as error:
        error.args, error.place = (f"{place}: {error}",), place
        raise


def require(condition: object, problem: str) -> None:
    if not condition:
        raise GraphError(problem)


def inference_only(feature: str) -> UnsupportedError:
    return UnsupportedError(f"{feature} is not available: this engine is for inference on a CPU")


def listing(names: Sequence[str], most: int = 6) -> str:
    """Names for a message: the first few, and how many more there are."""
    return ", ".join(map(repr, names[:most])) + f" and {len(names) - most} more" * (len(names) > most) or "none"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A clause to append to a message about a mistyped name; empty when nothing is near."""
    near = get_close_matches(name[:200], list(known), n=3, cutoff=0.7)
    return f" (nearest: {', '.join(map(repr, near))})" if near else ""
