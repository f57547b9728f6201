import numpy as np

from cases import case, given, integers, normal, uniform

TESTS = ["equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal"]
LOGIC = ["logical_and", "logical_or", "logical_xor"]
BASIC = ["add", "sub", "mul", "div"]
OTHERS = ["mod", "power", "maximum", "minimum", "hypot"]
NUMPY = ["add", "subtract", "multiply", "true_divide", "mod", "power"]
NUMPY_TESTS = [name.replace("lesser", "less") for name in TESTS]


def positive(shape, dtype="float32"):
    return uniform(shape, 1, 4, dtype)


def signs(shape, dtype="float32"):
    return integers(shape, -1, 2, dtype)


def dividends(dtype):
    return given([[-7], [-6], [0], [7]], dtype)


CASES = [
    *(case(f"elemwise_{name}", "N,3", "N,3") for name in BASIC),
    *(case(f"_{name}", positive("N,3"), "N,3") for name in OTHERS),
    *(case(f"broadcast_{name}", positive("N,1,2"), "M,1") for name in BASIC + OTHERS),
    *(case(f"_{name}_scalar", positive("N,3"), scalar=2.5) for name in ["plus", "minus", "mul", "div", *OTHERS]),
    *(case(f"_r{name}_scalar", "N,3", scalar=2.5) for name in ("minus", "div", "mod", "power")),
    *(case(f"_{name}", signs("N,C"), signs("N,C")) for name in TESTS + LOGIC),
    *(case(f"broadcast_{name}", signs("N,C", "int32"), signs("C", "int32")) for name in TESTS + LOGIC),
    *(case(f"_{name}_scalar", signs("N,C"), scalar=1) for name in TESTS + LOGIC),
    *(case(f"_npi_{name}", positive("N,3", "int32"), "3") for name in NUMPY),
    *(case(f"_npi_{name}", "N,3", "3") for name in ("maximum", "minimum", "hypot")),
    *(case(f"_npi_{name}_scalar", positive("N,3"), scalar=2.5) for name in NUMPY),
    *(case(f"_npi_r{name}_scalar", "N,3", scalar=2.5) for name in ("subtract", "true_divide", "mod", "power")),
    *(case(f"_npi_{name}", signs("N,C"), signs("C")) for name in NUMPY_TESTS),
    *(case(f"_npi_{name}_scalar", signs("N,C", "int64"), scalar=0) for name in NUMPY_TESTS),
    # Only MXNet 2 has these operators.
    *(
        case(f"_npi_{name}", signs("N,C"), signs("C"), reference=lambda a, b, name=name: [getattr(np, name)(a, b)])
        for name in LOGIC
    ),
    *(
        case(f"_npi_{name}_scalar", signs("N,C"), scalar=2, reference=lambda a, name=name: [getattr(np, name)(a, 2)])
        for name in LOGIC
    ),
    *(case("broadcast_mod", dividends(each), given([-3, 0, 3], each)) for each in ("float32", "int32", "int8")),
    case("broadcast_div", dividends("int64"), given([-2, 3], "int64")),
    case("broadcast_power", given([[-2], [1], [3]], "int32"), given([-1, 0, 3], "int32")),
    case("broadcast_maximum", given([np.nan, 1, 2]), given([0, np.nan, 1])),
    case("broadcast_greater_equal", given([np.nan, 1, np.inf]), given([0, np.nan, np.inf])),
    case("_hypot", given([3e30, 3]), given([4e30, 4])),
    case("_mod_scalar", "N,3", scalar=0),
    case("_power_scalar", "N,3", scalar=3),
    case("_mul_scalar", dividends("int32"), scalar=2.9),
    case("_mul_scalar", dividends("int32"), scalar=2.9, is_int=False),
    case("_plus_scalar", given([0, 200], "uint8"), scalar=100),
    case("_equal_scalar", given([0.1, 0.2], "float16"), scalar=0.1),
    case("_greater_equal_scalar", signs("N,C", "int32"), scalar=0.5),
    case("_npi_greater_equal_scalar", signs("N,C", "int32"), scalar=0.5, is_int=False),
    case("_npi_multiply_scalar", signs("N,C", "bool"), scalar=3),
    case("_npi_true_divide", dividends("int64"), given([-2, 3], "int64")),
    case("_npi_true_divide_scalar", dividends("int32"), scalar=2.5),
    # MXNet infers this type, and then fails to compute in it.
    case("_npi_add", given([200], "uint8"), given([100, -1], "int8"), reference=lambda a, b: [a.astype("int32") + b]),
    case("_npi_equal_scalar", signs("N,C", "bool"), scalar=2),
    case("_npi_multiply", signs("N,C", "bool"), normal("C", "float16")),
    case("add_n", "N,3", num_args=1),
    case("add_n", *(signs("N,3", "int32") for _ in range(3)), num_args=3),
    case("where", signs("N,C"), "N,C", "N,C"),
    case("where", signs("C", "int32"), "C,2,N", "C,2,N"),
    case("where", case("_greater_scalar", "N,C", scalar=0), "N,C", "N,C"),
    case("_npi_where", signs("N,1", "bool"), "C", "N,C"),
    case("_npi_where_lscalar", signs("N,C"), normal("C", "float16"), scalar=-1e4),
    case("_npi_where_rscalar", signs("N,C"), signs("C", "int32"), scalar=2.5),
    case("_npi_where_scalar2", signs("N,C", "int64"), x=1.5, y=-2),
    case("_npi_arctan2", "N,1", "T"),
    case("_npi_arctan2", given([[0.0], [-0.0], [2], [-np.inf]]), given([0.0, -0.0, -2, np.inf, np.nan])),
    case("_npi_arctan2_scalar", normal("N,T", "float16"), scalar=-1.5, is_int=False),
    case("_npi_rarctan2_scalar", integers("N,T", -3, 4, "int32"), scalar=2.5, is_int=True),
    case("_npi_copysign", given([[-2], [0], [3]]), given([-1, -0.0, 0, 4])),
    case("_npi_copysign_scalar", integers("N,T", -3, 4, "int8"), scalar=-1, is_int=True),
    case("_npi_rcopysign_scalar", integers("N,T", -3, 4, "int32"), scalar=-2.5, is_int=False),
    case("_scatter_plus_scalar", "N,T", scalar=2),
    case("_scatter_minus_scalar", "N,T", scalar=2),
    case("_scatter_elemwise_div", "N,T", uniform("N,T", 1, 2)),
]
