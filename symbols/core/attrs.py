"""Parsing MXNet's attribute strings according to a type annotation, and writing Python values as such strings."""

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
_NONE_SPELLINGS = ("None", "null", "NULL")
_ITEM = re.compile(r"[(\[][^()\[\]]*[)\]]|[^,\s]+")  # tuples are nested at most two levels deep


def parse(text: str, annotation: Any) -> Any:
    """Parse `text` as a value of the annotated type. The spellings of all MXNet's language bindings are accepted."""
    try:
        return _parse(text.strip(), annotation)
    except (ValueError, LookupError, OverflowError):
        raise GraphError(f"{text[:80]!r} is not {describe(annotation)}; correct the value") from None


def _parse(text: str, annotation: Any) -> Any:
    kind, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, types.UnionType):
        is_unset_dtype = text == "-1" and get_origin(arguments[0]) is np.dtype
        return None if text in _NONE_SPELLINGS or is_unset_dtype else _parse(text, arguments[0])
    if kind is tuple:
        if text[:1] + text[-1:] in ("()", "[]"):
            text = text[1:-1]
        elif text in _NONE_SPELLINGS:
            return ()
        return tuple(_parse(item, arguments[0]) for item in _ITEM.findall(text))
    if kind is Literal:
        return {str(choice): choice for choice in arguments}[text]
    if kind is bool:
        return _BOOLEANS[text.lower()]
    if kind is int:
        return _integer(text.removesuffix("L"))
    if kind is float and text[-2:-1] in tuple("0123456789."):
        return float(text.rstrip("fF"))  # the C++ binding writes 0.5f
    if kind is np.dtype:
        return _dtype(text)
    return kind(text)


def _integer(text: str) -> int:
    # The R binding writes 100000 as 1e+05, and a size that was computed with `/` in Python 3 is written as 64.0.
    value = int(text) if text.lstrip("+-").isdigit() else float(text)
    if value != int(value) or not -(2**63) <= value < 2**63:
        raise ValueError(text)
    return int(value)


def _dtype(text: str) -> DType:
    if text in ("bfloat16", "12"):
        raise UnsupportedError("bfloat16 is not supported; cast the model to float32")
    return DTYPES[int(text)] if text.isdigit() else {dtype.name: dtype for dtype in DTYPES}[text]


def describe(annotation: Any) -> str:
    """Describe a type annotation in words, for error messages and help."""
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
