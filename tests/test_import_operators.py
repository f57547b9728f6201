"""The importer's table, against the project's cases, ONNX's own tests and onnxruntime."""

import pytest

from harness import ALL_CASES, assert_close, expected, export
from onnx_models import evaluate, imported, input_names


@pytest.mark.parametrize(("family", "case"), ALL_CASES, ids=[f"{f}:{c}"[:150] for f, c in ALL_CASES])
def test_a_case_survives_export_and_import(family, case, tmp_path):
    checkpoint = imported(export(case, tmp_path / "model.onnx", dynamic=True))
    for run in case.runs:
        arrays = case.arrays(run)
        results = evaluate(checkpoint, *(arrays[name] for name in input_names(checkpoint)))
        for got, want in zip(results, expected(family, case, run), strict=True):
            assert_close(got, want, case.tolerance)
