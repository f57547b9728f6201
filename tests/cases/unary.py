import numpy as np

from cases import case, given, integers, normal, uniform

EVERYWHERE = """abs negative square sign relu logical_not reciprocal sigmoid softsign erf exp expm1 cbrt rcbrt degrees
    radians sin cos tan arctan sinh cosh tanh arcsinh hard_sigmoid"""
ROUNDINGS = ("ceil", "floor", "trunc", "fix", "rint", "round")
halves = given([-2.5, -1.5, -0.5, -0.49999997, 0, 0.49999997, 0.5, 1.5, 2.5, 2.7, 8388609, np.inf])
specials = given([0, -1.5, np.nan, np.inf, -np.inf])
tiny = given([1e-9, -3e-8, 2e-5, 0.3])

CASES = [
    *(case(name, normal("N,3", scale=2)) for name in EVERYWHERE.split()),
    *(case(name, uniform("N,3", 0.1, 9)) for name in ("log", "log2", "log10", "log1p", "sqrt", "rsqrt")),
    *(case(name, uniform("N,3", -1, 1)) for name in ("arcsin", "arccos", "arctanh", "erfinv")),
    case("arccosh", uniform("N,3", 1, 9)),
    *(case(name, halves, tolerance=0) for name in ROUNDINGS),
    *(case(f"_npi_{name}", specials) for name in ("isnan", "isinf", "isposinf", "isneginf", "isfinite", "logical_not")),
    *(case(name, specials) for name in ("sign", "relu", "erf", "expm1", "log1p", "sigmoid", "tanh")),
    *(case("_mul_scalar", case(name, tiny), scalar=1e9) for name in ("expm1", "log1p", "erf", "erfinv")),
    case("erf", normal("N,3", "float64", 2)),
    case("erfinv", given([-1, -0.9999999, 0, 0.999, 1, 1.5])),
    case("erfinv", given([1 - 2**-48, -0.5], "float64")),
    *(case(name, given([-3.5, -2, -0.25, 0, 1e-6, 0.5, 1, 2, 7.3, 30, np.inf])) for name in ("gamma", "gammaln")),
    case("gamma", integers("N,3", 1, 10, "int32")),
    case("log10", given([1, 999, 1000, 100000], "int32")),
    case("cbrt", given([-27, 0, 26, 64, 1000], "int64")),
    *(case(name, integers("N,3", -9, 9, "int64")) for name in ("abs", "sign", "relu", "square", "round")),
    case("_npi_isfinite", integers("N,3", -9, 9, "int32")),
    case("sigmoid", normal("N,3", "float16")),
    case("_npi_nan_to_num", given([np.nan, np.inf, -np.inf, 2])),
    case("_npi_nan_to_num", given([np.nan, np.inf, -np.inf, 2], "float16"), nan=0.5, neginf=-3),
    case("_npi_nan_to_num", integers("N", -9, 9, "int32"), nan=1),
    case("_npi_around", given([0.5, 1.5, -2.5, 2.6])),
    case("_npi_around", "N,C", decimals=2),
    case("_npi_around", normal("N,C", "float64", 100), decimals=-1),
    case("_npi_around", integers("N", -9, 9, "int64"), decimals=1),
    case("hard_sigmoid", "N,3", alpha=0.7, beta=0.2),
    case("smooth_l1", "N,C", scalar=1.5),
    case("_contrib_quadratic", "N,3", a=2, b=-1, c=0.5),
    case("_contrib_div_sqrt_dim", "N,C"),
    case("_contrib_div_sqrt_dim", integers("N,C", -9, 9, "int32")),
    case("relu", given([2**53 + 1, -1], "int64")),
    case("clip", "N,C", a_min=-0.5, a_max=1),
    case("clip", "N,C", a_min=1, a_max=-0.5),
    case("clip", normal("N,C", "float16"), a_min=0, a_max=1e30),
    case("clip", integers("N,C", 0, 255, "uint8"), a_min=-5, a_max=100.5),
    case("clip", integers("N,C", -9, 9, "int64"), a_min=-2.5, a_max=np.inf),
]
