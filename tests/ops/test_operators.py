"""Compare every case in tests/cases with its expected results, in the reference engine and in the export."""

import pytest

from mx2onnx import get_operator_support
from mx2onnx.ir.opsets import OPSETS
from support.harness import ALL_CASES, ENGINES, check
from symbols.core.errors import UnsupportedError
from symbols.core.registry import OPERATORS

every_case = pytest.mark.parametrize(("family", "case"), ALL_CASES, ids=[f"{f}:{c}"[:150] for f, c in ALL_CASES])


def is_refused_from_opset_22(family, case):
    """The only cases that may be refused: onnxruntime has no kernels for the ONNX operators that they need."""
    return (
        family in ("random", "choices")
        or case.op in ("ROIPooling", "_contrib_ROIAlign")
        or ("Dropout" in case.operators() and "mode=always" in repr(case) and "p=0 " not in repr(case))
    )


@pytest.mark.parametrize("engine", [x if x == "eager" else pytest.param(x, marks=pytest.mark.slow) for x in ENGINES])
@every_case
def test_case(family, case, engine):
    check(family, case, engine)


@pytest.mark.slow
@pytest.mark.parametrize("opset", [OPSETS[0], 21, OPSETS[-1]])
@every_case
def test_case_at_other_opsets(family, case, opset):
    if opset >= 22 and is_refused_from_opset_22(family, case):
        with pytest.raises(UnsupportedError, match="an opset from 12 to 21"):
            check(family, case, "dynamic", opset)
    else:
        check(family, case, "dynamic", opset)


def test_every_operator_has_a_case():
    covered = {OPERATORS.get(name) for _, case in ALL_CASES for name in case.operators()}
    assert sorted({each.name for each in OPERATORS.values() if each not in covered}) == []


def test_every_operator_has_a_translation():
    assert sorted(OPERATORS.keys() - get_operator_support()) == []
