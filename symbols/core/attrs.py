"""MXNet's attribute strings: read by a type annotation, and written from Python values."""

from __future__ import annotations

import re
import types
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin

import numpy as np

from symbols.core.dims import DTYPES, DType
from symbols.core.errors import GraphError, UnsupportedError

Ints: TypeAlias = tuple[int, ...]
Floats: TypeAlias = tuple[float, ...]

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_NOTHING = ("None", "null", "NULL")
_ITEM = re.compile(r"[(\[][^()\[\]]*[)\]]|[^,\s]+")  # attributes nest two deep at most


def parse(text: str, annotation: Any) -> Any:
    """Read `text` as a value of the annotated type, in any of the spellings of MXNet's language bindings."""
    try:
        return _parse(text.strip(), annotation)
    except (ValueError, LookupError, OverflowError):
        raise GraphError(f"{text[:80]!r} is not {describe(annotation)}") from None


def _parse(text: str, annotation: Any) -> Any:
    kind, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, types.UnionType):
        is_unset_dtype = text == "-1" and get_origin(arguments[0]) is np.dtype
        return None if text in _NOTHING or is_unset_dtype else _parse(text, arguments[0])
    if kind is tuple:
        if text[:1] + text[-1:] in ("()", "[]"):
            text = text[1:-1]
        elif text in _NOTHING:
            return ()
        return tuple(_parse(item, arguments[0]) for item in _ITEM.findall(text))
    if kind is Literal:
        return {str(choice): choice for choice in arguments}[text]
    if kind is bool:
        return _BOOLEANS[text.lower()]
    if kind is int:
        return _integer(text.removesuffix("L"))
    if kind is float and text[-2:-1] in tuple("0123456789."):
        return float(text.rstrip("fF"))  # as C++ spells it
    if kind is np.dtype:
        return _dtype(text)
    return kind(text)


def _integer(text: str) -> int:
    # R writes 100000 as 1e+05, and Python 3's division leaves 64.0.
    value = int(text) if text.lstrip("+-").isdigit() else float(text)
    if value != int(value) or not -(2**63) <= value < 2**63:
        raise ValueError(text)
    return int(value)


def _dtype(text: str) -> DType:
    if text in ("bfloat16", "12"):
        raise UnsupportedError("bfloat16 is not supported; cast the model to float32")
    return DTYPES[int(text)] if text.isdigit() else {dtype.name: dtype for dtype in DTYPES}[text]


def describe(annotation: Any) -> str:
    """An annotation in words, for messages and help."""
    kind, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, types.UnionType):
        return f"{describe(arguments[0])} or None"
    if kind is tuple:
        return f"a tuple, each item {describe(arguments[0])}"
    if kind is Literal:
        return "one of " + ", ".join(map(str, arguments))
    return {bool: "a boolean", int: "an integer", float: "a number", np.dtype: "an element type"}.get(kind, "text")


def to_text(value: object) -> str:
    """Write a Python value as MXNet's Python binding would."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, tuple | list | range):
        return f"({', '.join(map(to_text, value))}{',' * (len(value) == 1)})"
    return np.dtype(value).name if isinstance(value, type | np.dtype) else str(value)
