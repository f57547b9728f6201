#!/usr/bin/env python3
"""Check that the results recorded from MXNet catch faults in the code that the engine and the export share.

Verification compares the export with the reference engine, so it cannot see a fault in a function that both call: a
`Composite`'s `compose`, or a helper such as `MultiProposal.anchors`. This script finds those functions, makes
one small change at a time to each, and runs the cases that use it. It needs `fork`, so it does not run on Windows.
"""

import argparse
import ast
import copy
import gc
import multiprocessing
import re
import resource
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType, FunctionType

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import mx2onnx
import symbols
from cases import Case
from support.harness import ALL_CASES, ENGINES, check

REQUIRED_SHARE = 0.95
SECONDS_PER_MUTANT = 120  # of processor time, so that a busy machine does not make a mutant look caught
OPERATORS_FOLDER, EXPORTER_FOLDER = (str(Path(each.__file__).parent) for each in (symbols.ops, mx2onnx))

_PAIRS = [
    *[(ast.Add, ast.Sub), (ast.Mult, ast.Div), (ast.FloorDiv, ast.Mod), (ast.BitAnd, ast.BitOr), (ast.And, ast.Or)],
    *[(ast.Eq, ast.NotEq), (ast.Lt, ast.GtE), (ast.Gt, ast.LtE), (ast.Is, ast.IsNot), (ast.In, ast.NotIn)],
]
OPPOSITES = dict(_PAIRS) | {second: first for first, second in _PAIRS}

Row = tuple[str, Case]


def shared_functions(rows: list[Row]) -> dict[CodeType, list[Row]]:
    """The functions of `symbols.ops` that both the engine and a translation run, each with the cases that use it."""
    users: dict[CodeType, dict[Row, None]] = defaultdict(dict)
    in_engine, in_translation = set[CodeType](), set[CodeType]()

    def observe(frame: FrameType, event: str, _: object) -> None:
        code = frame.f_code
        if event != "call" or not code.co_filename.startswith(OPERATORS_FOLDER) or "<locals>" in code.co_qualname:
            return
        users[code][row] = None
        while frame.f_code.co_filename.startswith(OPERATORS_FOLDER) and frame.f_code.co_name != "compose":
            frame = frame.f_back
        if engine == "eager":
            in_engine.add(code)
        elif frame.f_code.co_name == "compose" or frame.f_code.co_filename.startswith(EXPORTER_FOLDER):
            in_translation.add(code)

    for row in rows:
        for engine in ("eager", "dynamic"):
            sys.setprofile(observe)
            check(*row, engine)
            sys.setprofile(None)
    return {code: list(users[code]) for code in users if code in in_engine & in_translation}


def computing_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of a function that affect valid results: not its annotations, and not its checks of the input."""
    is_check = isinstance(node, ast.Call) and ast.unparse(node.func) == "require"
    is_guard = isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise)
    if is_check or is_guard or isinstance(node, ast.Raise | ast.arguments):
        return
    yield node
    for field, value in ast.iter_fields(node):
        if field not in ("annotation", "returns", "decorator_list"):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from computing_nodes(child)


def changes(node: ast.AST) -> Iterator[tuple[str, object]]:
    """The faults to plant in one node, each as a field and its new value."""
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op) if type(op) in OPPOSITES:
            yield "op", OPPOSITES[type(op)]()
        case ast.Compare(ops=[op, *others]):
            yield "ops", [OPPOSITES[type(op)](), *others]
        case ast.UnaryOp(op=ast.USub(), operand=operand) if not isinstance(operand, ast.Constant):
            yield "op", ast.UAdd()
        case ast.If(test=test) | ast.IfExp(test=test) if not isinstance(test, ast.Compare):
            yield "test", ast.UnaryOp(ast.Not(), test)
        case ast.Constant(value=bool(value)):
            yield "value", not value
        case ast.Constant(value=int(value) | float(value)):
            yield "value", value + 1
        case ast.Call(func=ast.Attribute(value=ast.Name(id="F")), keywords=keywords):
            yield from (("keywords", [each for each in keywords if each is not dropped]) for dropped in keywords)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def mutants(code: CodeType) -> Iterator[tuple[str, CodeType]]:
    """Each faulty version of a function, with a description."""
    tree = ast.parse(Path(code.co_filename).read_bytes())
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda))
    first_line = {min(each.lineno for each in [node, *getattr(node, "decorator_list", [])]): node for node in functions}
    for node in list(computing_nodes(first_line[code.co_firstlineno])):
        for field, value in changes(node):
            original = copy.copy(node)
            setattr(node, field, value)
            module = compile(ast.fix_missing_locations(tree), code.co_filename, "exec", dont_inherit=True)
            before, after = (ast.unparse(each).partition("\n")[0] for each in (original, node))
            place = f"{Path(code.co_filename).name}:{node.lineno}:{node.col_offset} {code.co_qualname}"
            setattr(node, field, getattr(original, field))
            identity = code.co_qualname, code.co_firstlineno
            mutant = next(each for each in nested_code(module) if (each.co_qualname, each.co_firstlineno) == identity)
            yield f"{place}: {before} -> {after}", mutant


def run_cases(function: FunctionType, mutant: CodeType, rows: list[Row]) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS_PER_MUTANT, SECONDS_PER_MUTANT))
    function.__code__ = mutant
    try:
        for engine in ENGINES:
            for row in rows:
                check(*row, engine)
    except Exception:  # a planted fault can raise anything
        sys.exit(1)


def is_caught(function: FunctionType, mutant: CodeType, rows: list[Row]) -> bool:
    """The cases run in a child process, since a planted fault can crash a kernel or never end."""
    child = multiprocessing.get_context("fork").Process(target=run_cases, args=(function, mutant, rows))
    child.start()
    child.join()
    return child.exitcode != 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="?", default="", help="a regular expression for modules of symbols/ops")
    pattern = parser.parse_args().modules
    outcomes = []
    for code, rows in shared_functions(ALL_CASES).items():
        if re.search(pattern, Path(code.co_filename).stem):
            function = next(each for each in gc.get_referrers(code) if isinstance(each, FunctionType))
            if is_caught(function, code, rows):
                sys.exit(f"the cases of {code.co_qualname} fail without any fault; fix them first")
            for description, mutant in mutants(code):
                outcomes.append(is_caught(function, mutant, rows))
                if not outcomes[-1]:
                    print(f"not caught: {description}", flush=True)
    share = sum(outcomes) / len(outcomes)
    print(f"{sum(outcomes)} of {len(outcomes)} mutants are caught ({share:.1%})")
    return int(share < REQUIRED_SHARE)


if __name__ == "__main__":
    sys.exit(main())
