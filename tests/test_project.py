"""What is generated stays current, the scripts run, and the two branches of verification stay apart."""

import ast
import sys
from pathlib import Path

import pytest

import check_ops
import mx2onnx
import runtime_gaps
import write_operator_docs
from mx2onnx.ir.opsets import gaps

ROOT = Path(__file__).parent.parent


def test_operator_docs_are_current():
    assert write_operator_docs.PAGE.read_text() == write_operator_docs.page(), "run scripts/write_operator_docs.py"


def test_table_of_gaps_covers_the_installed_runtime():
    listed = gaps()
    unlisted = [row for *row, missing in runtime_gaps.installed_gaps() if set(missing) - {*listed.get(tuple(row), ())}]
    assert unlisted == [], "run scripts/runtime_gaps.py"


def test_check_ops_tells_right_from_wrong(monkeypatch, capsys, own_tables):
    monkeypatch.setattr(sys, "argv", ["check_ops.py", "abs", "--opset", "13"])
    assert check_ops.main() == 0 and "right" in capsys.readouterr().out
    mx2onnx.register("abs")(lambda g, op, data: -data)
    assert check_ops.main() == 1 and "WRONG" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("package", "barred"), [("symbols", {"mxnet", "onnx", "onnx_ir", "onnxruntime", "mx2onnx"}), ("mx2onnx", {"mxnet"})]
)
def test_imports_that_would_make_verification_circular(package, barred):
    nodes = [node for path in (ROOT / package).rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert {module.partition(".")[0] for module in modules} & barred == set()
