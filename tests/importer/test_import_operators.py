"""The importer's table, against the project's cases and ONNX's own tests."""

from collections import defaultdict

import pytest

import check_import
import write_import_docs
from mx2onnx.ir.opsets import DEFAULT_OPSET
from support.harness import ALL_CASES, assert_close, expected, export
from support.onnx_models import evaluate, imported, input_names

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("family", "case"), ALL_CASES, ids=[f"{f}:{c}"[:150] for f, c in ALL_CASES])
def test_a_case_survives_export_and_import(family, case, tmp_path):
    opset = 16 if case.op.endswith("fft") else DEFAULT_OPSET  # later opsets use DFT, which cannot be imported
    checkpoint = imported(export(case, tmp_path / "model.onnx", dynamic=True, opset=opset))
    for run in case.runs:
        arrays = case.arrays(run)
        results = evaluate(checkpoint, *(arrays[name] for name in input_names(checkpoint)))
        for got, want in zip(results, expected(family, case, run), strict=True):
            assert_close(got, want, case.tolerance)


def test_no_node_test_of_onnx_is_wrong():
    names = defaultdict(list)
    for test in check_import.node_tests():
        names[check_import.verdict(test)].append(test.name)
    assert names["wrong"] == []
    assert len(names["right"]) >= 1200


def test_the_list_of_operators_is_current():
    assert write_import_docs.PAGE.read_text() == write_import_docs.page(), "run scripts/write_import_docs.py"
