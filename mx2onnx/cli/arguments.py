"""The commands' flags and help."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import NamedTuple, NoReturn

from mx2onnx.cli.verification_flags import add_verification_flags
from symbols.core.errors import GraphError
from symbols.core.version import __version__

_EXAMPLES = {
    "export": (
        "det1-symbol.json",
        "model.tar.gz -o model.onnx",
        "resnet --epoch 90 --input data=N,3,224,224 --output fc1_output",
        "bert --input data0=N,T:int32 --input data1=N,T:int32 --input data2=N",
    ),
    "verify": ("det1-symbol.json det1.onnx", "det1-symbol.json det1.onnx --sample faces.npz"),
    "inspect": ("model.tar.gz", "det1-symbol.json --input 1,3,48,64 --json"),
    "import": ("model.onnx -o model",),
    "ops": ("--opset 22",),
}
_EXITS = "exit status: 0; 1 when verification fails; 2 for bad input"


class InputFlag(NamedTuple):
    name: str | None
    shape: tuple[int | str | None, ...] | None
    dtype: str | None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise GraphError(f"{message}; see `{self.prog} --help`")


def input_flag(text: str) -> InputFlag:
    """`[NAME=]SHAPE[:TYPE]`, where the shape is `1,3,H,W`, `1x3xHxW` or `(1, 3, H, W)`."""
    name, _, rest = text.rpartition("=")
    shape, _, dtype = (part.strip() for part in rest.partition(":"))
    inner = shape.strip("()[] ").removesuffix(",")
    items = [item.strip() for item in re.split("," if "," in shape else "[x\N{MULTIPLICATION SIGN}]", inner) if inner]
    for item in items:
        if not re.fullmatch(r"-1|\?|0*[1-9][0-9]{0,14}|[^\W\d]\w*", item):
            raise argparse.ArgumentTypeError(f"in {text!r}, {item!r} is not a size or a name; write data=N,3,224,224")
    dims = tuple(None if item in ("-1", "?", "None") else int(item) if item.isdecimal() else item for item in items)
    return InputFlag(name or None, dims if shape else None, dtype or None)


def parser() -> argparse.ArgumentParser:
    examples = "\n".join(f"  mx2onnx {command} {lines[0]}" for command, lines in _EXAMPLES.items())
    top = _Parser(
        prog="mx2onnx",
        description="Convert Apache MXNet checkpoints to verified ONNX, with no MXNet installed.",
        epilog=f"examples:\n{examples}\n\n{_EXITS}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"mx2onnx {__version__}")
    _add_general(top)
    top.set_defaults(json=False, quiet=False)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        examples = "\n".join(f"  mx2onnx {name} {line}" for line in _EXAMPLES[name])
        epilog = f"examples:\n{examples}\n\n{_EXITS}"
        sub = commands.add_parser(name, help=summary, description=summary, epilog=epilog)
        sub.formatter_class = argparse.RawDescriptionHelpFormatter
        _add_general(sub)
        sub.add_argument("--plugin", action="append", default=[], type=Path, metavar="FILE.py", help="adds operators")
        return sub

    export = command("export", "convert a checkpoint to ONNX, and verify the result")
    add_model_arguments(export)
    export.add_argument("-o", "--out", type=Path, help="the file to write (default: the model's name, with .onnx)")
    export.add_argument("--external-data", action="store_true", help="put the weights in OUT.data, as past 2 GB")

    verify = command("verify", "check an ONNX file against the checkpoint that it came from")
    add_model_arguments(verify)
    verify.add_argument("onnx_file", metavar="ONNX_FILE", type=Path)

    add_model_arguments(command("inspect", "list a checkpoint's inputs, outputs and layers, and anything unsupported"))

    importing = command("import", "convert an ONNX model to a checkpoint, and verify the result")
    importing.add_argument("onnx_file", metavar="MODEL.onnx", type=Path)
    importing.add_argument("-o", "--out", type=Path, metavar="PREFIX", help="default: the model's name")
    _add_input(importing)

    ops = command("ops", "list the supported operators")
    for sub in (export, verify, ops):
        purpose = "unused: the file states its own" if sub is verify else "12 to 28 (default: 17)"
        sub.add_argument("--opset", type=int, metavar="N", help=purpose)
    for sub in (export, verify, importing):
        add_verification_flags(sub)
    for sub in (export, importing):
        sub.add_argument("--no-verify", dest="verify", action="store_false", help="skip the verification")
    return top


def _add_general(sub: argparse.ArgumentParser) -> None:
    """They may come before the command or after it."""
    sub.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print the report as JSON")
    sub.add_argument("-q", "--quiet", action="store_true", default=argparse.SUPPRESS, help="print only failures")


def add_model_arguments(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("model", metavar="MODEL", help="a symbol or .params file, a prefix, a folder or an archive")
    weights = sub.add_mutually_exclusive_group()
    weights.add_argument("--params", type=Path, metavar="FILE", help="the weights (default: those beside the graph)")
    weights.add_argument("--epoch", type=int, metavar="N", help="the epoch of the weights (default: the latest)")
    _add_input(sub)
    sub.add_argument("--output", action="append", metavar="NAME", help="cut the graph here, as at fc1_output")


def _add_input(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "--input",
        action="append",
        default=[],
        type=input_flag,
        metavar="[NAME=]SHAPE[:TYPE]",
        help="an input, as in data=N,3,224,224; a name is an axis that varies (default: worked out from the model)",
    )
