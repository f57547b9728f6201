"""The commands, one in each module.

Every module is imported to build the parser, so each imports what is slow (NumPy, ONNX) inside `run`.
"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from typing import NoReturn, Protocol

from mx2onnx.cli.arguments import add_plugin_argument, add_reporting_arguments
from mx2onnx.cli.commands import export, export_all, import_onnx, inspect, ops, run, verify
from mx2onnx.cli.results import Result
from symbols.core.errors import GraphError
from symbols.core.version import __version__


class Command(Protocol):
    """What a command's module defines."""

    SUMMARY: str

    @property
    def EXAMPLES(self) -> Sequence[str]:
        """Arguments for `--help` to show. The first example also appears in the top-level help."""

    def add_arguments(self, parser: ArgumentParser) -> None: ...

    def run(self, args: Namespace) -> Result:
        """Do the work. The result's field `ok` is true unless the command sets it."""


COMMANDS: dict[str, Command] = {
    "export": export,
    "export-all": export_all,
    "verify": verify,
    "inspect": inspect,
    "import": import_onnx,
    "run": run,
    "ops": ops,
}

_EXIT_STATUSES = "exit status: 0 on success, 1 if verification fails, 2 for bad input, 3 for an internal error"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Report a usage error like any other bad input, in one line or as JSON."""
        raise GraphError(f"{message}; see `{self.prog} --help`")


def parser() -> ArgumentParser:
    top = _Parser(
        prog="mx2onnx",
        description="Convert Apache MXNet models to verified ONNX, without MXNet.",
        epilog=_epilog(f"{name} {command.EXAMPLES[0]}" for name, command in COMMANDS.items()),
        formatter_class=RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"mx2onnx {__version__}")
    add_reporting_arguments(top)
    top.set_defaults(json=False, quiet=False)
    subparsers = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=command.SUMMARY,
            description=command.SUMMARY,
            epilog=_epilog(f"{name} {example}" for example in command.EXAMPLES),
            formatter_class=RawDescriptionHelpFormatter,
        )
        add_reporting_arguments(subparser)
        add_plugin_argument(subparser)
        command.add_arguments(subparser)
    return top


def _epilog(examples: Iterable[str]) -> str:
    lines = "\n".join(f"  mx2onnx {example}" for example in examples)
    return f"examples:\n{lines}\n\n{_EXIT_STATUSES}"


def perform(args: Namespace) -> Result:
    """Load the plugins and run the command."""
    from mx2onnx.exporter.plugins import blaming_plugins, load_plugin_file

    with redirect_stdout(sys.stderr), blaming_plugins():  # what a plugin prints must not end up in the JSON
        for file in args.plugin:
            load_plugin_file(file)
        return {"ok": True, **COMMANDS[args.command].run(args)}
