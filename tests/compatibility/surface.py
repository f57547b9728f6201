"""Describes the public interface of the installed version, using only that interface."""

import contextlib
import functools
import importlib
import inspect
import io
import json
import re
from pathlib import Path

from mx2onnx.cli import main

RELEASES = Path(__file__).parent / "releases"

_NAMESPACES = ("", ".contrib", ".image", ".linalg", ".random", "._internal")
_MXNET_MODULES = (
    "attribute autograd base context contrib executor initializer io model module name random visualization gluon"
    " gluon.block gluon.parameter gluon.utils gluon.nn gluon.rnn gluon.contrib.nn"
)
MODULES = [
    "mx2onnx",
    "symbols",
    *(f"symbols.{name}" for name in _MXNET_MODULES.split()),
    *(f"symbols.{package}{namespace}" for package in ("ndarray", "symbol") for namespace in _NAMESPACES),
]
OTHER_NAMES = ["mx2onnx.importer:foreign_operators", "symbols.onnx:export_model", "symbols.contrib.onnx:export_model"]

# Of the classes that plugins use, the members that docs/plugins.md describes are public.
PLUGIN_MEMBERS = {
    "Operator": "takes output_count infer_dtype has_label validate is_random",
    "Composite": "",
    "Type": "shape dtype ndim expect",
    "Builder": "node mx size reshape cast constant has",
    "Value": "shape dtype ndim const",
}


def resolve(path):
    """The object at a path such as `symbols.gluon:Block.save_parameters`."""
    module, _, name = path.partition(":")
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def parameters(value):
    """Each parameter as `[name, kind, default]`, or `None` for something that has no signature."""
    try:
        signature = inspect.signature(value)
    except (TypeError, ValueError):
        return None
    return [[each.name, each.kind.name, _default(each.default)] for each in signature.parameters.values()]


def _default(value):
    if value is inspect.Parameter.empty:
        return "required"
    return repr(value) if isinstance(value, bool | int | float | str | tuple | None) else "object"


def _is_ours(value):
    return getattr(value, "__module__", "").partition(".")[0] in ("mx2onnx", "symbols")


def _exported(module):
    if module.__name__.startswith(("symbols.ndarray", "symbols.symbol", "symbols.random")):
        return dir(module)
    own = [name for name, value in vars(module).items() if not name.startswith("_") and _is_ours(value)]
    return getattr(module, "__all__", own)


def names():
    """The parameters of every public name. The members of a class are listed under the first path that has it."""
    paths, classes = list(OTHER_NAMES), set()
    for module in MODULES:
        for name in _exported(importlib.import_module(module)):
            paths.append(path := f"{module}:{name}")
            value = resolve(path)
            if inspect.isclass(value) and _is_ours(value) and value not in classes:
                classes.add(value)
                own = [each for each in dir(value) if not each.startswith("_") and not hasattr(Exception, each)]
                members = PLUGIN_MEMBERS[name].split() if module == "mx2onnx" and name in PLUGIN_MEMBERS else own
                paths += [f"{path}.{member}" for member in members]
    return {path: parameters(resolve(path)) for path in paths}


def run(words):
    """The exit status and the standard output of a command."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()):
        try:
            status = main(words)
        except SystemExit as stop:
            status = stop.code
    return status, out.getvalue()


def flags(command):
    return sorted(set(re.findall(r"(?<![\w-])--?[a-z][a-z0-9-]*", run([command, "--help"])[1])))


def outcome(command, folder):
    """The exit status of a command on the files in `folder`, and the fields of its JSON report with their types."""
    status, out = run([*(word.replace("{}", str(folder)) for word in command.split()), "--json"])
    return {"status": status, "fields": sorted(set(_fields(json.loads(out), "")))}


def _fields(value, path):
    if isinstance(value, dict):
        yield f"{path}: dict"
        for key, item in value.items():
            yield from _fields(item, f"{path}.{key}")
    elif isinstance(value, list):
        yield f"{path}: list"
        for item in value:
            yield from _fields(item, f"{path}[]")
    elif value is not None:
        yield f"{path}: {type(value).__name__}"
