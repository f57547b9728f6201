"""Every case of the table, on every engine, against what MXNet computed."""

import pytest

from mx2onnx import get_operator_support
from mx2onnx.ir.opsets import OPSETS
from support.harness import ALL_CASES, ENGINES, check
from symbols.core.errors import UnsupportedError
from symbols.core.registry import OPERATORS

every_case = pytest.mark.parametrize(("family", "case"), ALL_CASES, ids=[f"{f}:{c}"[:150] for f, c in ALL_CASES])


@pytest.mark.parametrize("engine", ENGINES)
@every_case
def test_case(family, case, engine):
    check(family, case, engine)


@pytest.mark.parametrize("opset", [OPSETS[0], 21, OPSETS[-1]])
@every_case
def test_case_at_other_opsets(family, case, opset):
    try:
        check(family, case, "dynamic", opset)
    except UnsupportedError as refusal:
        assert opset > 21 and "an opset from 12" in str(refusal), "only a kernel that onnxruntime dropped excuses this"


def test_every_operator_has_a_case():
    covered = {OPERATORS.get(name) for _, case in ALL_CASES for name in case.operators()}
    assert sorted({each.name for each in OPERATORS.values() if each not in covered}) == []


def test_every_operator_has_a_translation():
    assert sorted(OPERATORS.keys() - get_operator_support()) == []
