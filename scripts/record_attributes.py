#!/usr/bin/env python3
"""Record the names and attributes of MXNet's operators, for check_attributes.py. Run it with MXNet 1.9.1."""

import ctypes
import json
import re
from pathlib import Path

import mxnet as mx
from mxnet.base import _LIB, OpHandle, c_str, c_str_array, check_call, mx_uint

RECORDING = Path(__file__).parent.parent / "tests" / "recorded" / "attributes.json"


def handle_of(name: str) -> ctypes.c_void_p:
    handle = OpHandle()
    check_call(_LIB.NNGetOpHandle(c_str(name), ctypes.byref(handle)))
    return handle


def documented(name: str) -> tuple[str, dict[str, str]]:
    """Return an operator's main name, and the type and default of each attribute that the registry documents."""
    main_name, documentation, count_attribute, result = (ctypes.c_char_p() for _ in range(4))
    names, types, help_texts = (ctypes.POINTER(ctypes.c_char_p)() for _ in range(3))
    count = mx_uint()
    outputs = main_name, documentation, count, names, types, help_texts, count_attribute, result
    check_call(_LIB.MXSymbolGetAtomicSymbolInfo(handle_of(name), *map(ctypes.byref, outputs)))
    arguments = {names[at].decode(): types[at].decode() for at in range(count.value)}
    attributes = {key: text for key, text in arguments.items() if not text.startswith(("NDArray", "Symbol"))}
    return (main_name.value or b"").decode(), attributes


def parsed(name: str) -> dict[str, str] | None:
    """Return the attributes that the operator's parser accepts, or None if it accepts any.

    They are not always the documented ones. The parser lists them when it rejects an unknown attribute.
    """
    keys, values, symbol = c_str_array(["no_such_attribute"]), c_str_array(["1"]), ctypes.c_void_p()
    try:
        check_call(_LIB.MXSymbolCreateAtomicSymbol(handle_of(name), 1, keys, values, ctypes.byref(symbol)))
    except mx.MXNetError as error:
        if "Possible Arguments" in str(error):
            return dict(re.findall(r"^(\w+) : (.*)$", str(error), re.MULTILINE))
    return None


def main() -> None:
    names = sorted(name for name in mx.operator.get_all_registered_operators() if "backward" not in name.lower())
    main_names = {name: documented(name)[0] for name in names}
    lines = []
    for name in sorted(set(main_names.values()) & set(names)):
        accepted = parsed(name)
        record = {
            "aliases": [alias for alias in names if main_names[alias] == name != alias],
            "attributes": documented(name)[1] | (accepted or {}),
            "ignores_unknown": accepted is None,
        }
        lines.append(f"{json.dumps(name)}: {json.dumps(record)}")
    RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
