"""Factorisations of large, ill-conditioned and invalid matrices. tests/cases covers ordinary ones."""

import numpy as np
import pytest

from cases import case, given
from support.harness import results

both_engines = pytest.mark.parametrize("engine", ["eager", "fixed"])

IDENTITY_THEN_SINGULAR = given([[[1, 0], [0, 1]], [[1, 0], [0, 0]]])


@both_engines
@pytest.mark.parametrize(
    "node",
    [
        *(case(op, IDENTITY_THEN_SINGULAR) for op in ("_linalg_potrf", "_linalg_potri", "_linalg_inverse")),
        *(case(op, IDENTITY_THEN_SINGULAR, given([np.eye(2)] * 2)) for op in ("_linalg_trsm", "_npi_solve")),
        case("_linalg_potrf", given([[[1, 0], [0, 1]], [[1, 2], [2, 1]]])),
    ],
    ids=lambda node: node.op,
)
def test_invalid_matrix_gives_nan_and_does_not_affect_the_others(node, engine):
    (((valid, invalid),),) = results(node, engine)
    np.testing.assert_array_equal(valid, np.eye(2))
    assert np.isnan(invalid).all()


@both_engines
def test_cholesky_of_an_ill_conditioned_kernel_matrix(engine):
    points = np.linspace(0, 1, 60)
    kernel = np.exp(-np.square(points[:, None] - points)) + 1e-9 * np.eye(len(points))
    ((factor,),) = results(case("_linalg_potrf", given(kernel, "float64")), engine)
    np.testing.assert_allclose(factor @ factor.T, kernel, atol=1e-13)
    assert not np.triu(factor, 1).any()


@both_engines
def test_log_determinant_does_not_overflow(engine):
    ((sign, logarithm),) = results(case("_linalg_slogdet", given(np.eye(50)[::-1] * 1e30)), engine)
    assert (sign, logarithm) == (-1, pytest.approx(50 * np.log(1e30)))
