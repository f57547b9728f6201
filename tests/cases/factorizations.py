import numpy as np

from cases import Input, case, given, integers, normal, weight


def well_conditioned(shape, dtype="float32"):
    """Matrices with a large positive diagonal. They are not symmetric, so reading the wrong triangle shows."""
    return Input(shape, lambda rng, size: rng.uniform(-1, 1, size) + np.eye(size[-1]) * size[-1], dtype, "dominant")


NEEDS_PIVOTING = given([[[0, 2, 1], [0, 0, 3], [-4, 1, 0]], [[1e-20, 1, 0], [1, 1, 0], [0, 5, 2]]])

CASES = [
    case("_linalg_potrf", well_conditioned("N,T,T")),
    case("_linalg_potrf", well_conditioned("M,M", "float64"), lower=False),
    case("_npi_cholesky", well_conditioned("N,2,1,1")),
    case("_linalg_potri", well_conditioned("N,T,T")),
    case("_linalg_potri", well_conditioned("M,M", "float64"), lower=False),
    *(
        case(
            "_linalg_trsm",
            well_conditioned("N,T,T"),
            "N,M,T" if rightside else "N,T,M",
            transpose=transpose,
            rightside=rightside,
            lower=lower,
            alpha=-2 if lower else 1,
        )
        for transpose in (False, True)
        for rightside in (False, True)
        for lower in (False, True)
    ),
    case("_linalg_trsm", weight(well_conditioned("3,3", "float64")), normal("3,N", "float64")),
    case("_linalg_inverse", normal("N,T,T", "float64")),
    case("_linalg_inverse", NEEDS_PIVOTING),
    case("_npi_solve", well_conditioned("N,T,T"), "N,T,M"),
    case("_npi_solve", NEEDS_PIVOTING, integers("2,3", -5, 5, "int32")),
    case("_linalg_slogdet", "N,2,T,T"),
    case("_linalg_slogdet", NEEDS_PIVOTING),
    case("_linalg_slogdet", given([[0, 1, 2], [0, 3, 5], [0, 1, 1]])),
    case("_npi_inv", "0,2,2"),
    case("_npi_slogdet", "0,2,2"),
    case("_npi_slogdet", normal("M,M", "float64")),
]
