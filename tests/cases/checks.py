import numpy as np

from cases import case, given, integers, uniform

SPECIAL = given([np.nan, np.inf, 0])

CASES = [
    case("_contrib_allclose", "N,T", "N,T"),
    case("_contrib_allclose", uniform("N,T", 1, 2), uniform("N,T", 1, 2), atol=1),
    case("_contrib_allclose", given([1, -100], "int32"), given([1, -111], "int32"), rtol=0.1),
    case("_contrib_allclose", given([1, -111]), given([1, -100]), rtol=0.1),
    case("_contrib_allclose", SPECIAL, SPECIAL),
    case("_contrib_allclose", SPECIAL, SPECIAL, equal_nan=False),
    case("_npx_constraint_check", integers("N,T", 1, 2, "bool"), msg="positive"),
]
