import numpy as np

from cases import case, given, integers, normal, row_sparse, uniform

gaps = given([[1.5, np.nan, 2], [np.nan, np.nan, np.nan]])


def ties(shape, dtype="float32"):
    return integers(shape, -1, 2, dtype)


CASES = [
    *(case(name, "N,3,M", axis=(-1, 0)) for name in ("sum", "mean", "prod", "max", "min", "norm")),
    *(case(name, gaps, axis=1) for name in ("nansum", "nanprod")),
    case("sum", "N,M"),
    case("sum", "N,M", axis=(), exclude=True, keepdims=True),
    case("sum", "N,M", axis=(0, 1), exclude=True),
    case("sum", integers("N,T", 0, 100, "int8"), axis=1),
    case("mean", "N,3,M", axis=1, exclude=True, keepdims=True),
    case("mean", integers("N,T", -9, 9, "int32"), axis=1),
    case("mean", normal("N,T", "float16"), axis=-1),
    case("prod", integers("N,T", 10**4, 10**5, "int64"), axis=1),
    case("prod", integers("3,N,3", 1, 99, "int8"), axis=(0, 2), keepdims=True),
    case("_np_prod", integers("N,M", 1, 5, "int32")),
    case("max", "T", axis=0),
    case("_square_sum", row_sparse("N,M"), axis=1),
    case("_square_sum", row_sparse("N,M"), axis=0, keepdims=True),
    case("norm", "N,M"),
    case("norm", "N,M", ord=1, axis=0, keepdims=True),
    case("moments", "N,3,M", axes=(0, 2)),
    case("moments", "N,M", axes=(0, 1), keepdims=True),
    *(case(name, ties("N,T,2"), axis=-2) for name in ("argmax", "argmin", "_npi_argmax", "_npi_argmin")),
    case("argmax", "N,M"),
    case("argmax", ties("T", "int32"), axis=0),
    case("argmin", "N,M", keepdims=True),
    case("_npi_argmax", "N,M"),
    case("argmax_channel", "N,C,2"),
    *(case(name, "N,3,M", axis=(0, -1)) for name in ("_np_sum", "_np_prod", "_npi_mean", "_np_max", "_np_min")),
    case("_np_sum", "N,M"),
    case("_np_sum", "N,M", axis=()),
    case("_np_sum", ties("N,M", "bool"), axis=0),
    case("_np_sum", normal("N,T", scale=5), axis=1, dtype="int32"),
    case("_npi_mean", integers("N,T", 0, 255, "uint8"), axis=1, keepdims=True),
    case("_npi_mean", "2,0", axis=1),
    case("_np_all", ties("N,2"), axis=1),
    case("_np_any", ties("N,2", "int8"), axis=0, keepdims=True),
    case("_npi_var", "N,T", axis=1),
    case("_npi_var", normal("N,T", "float16"), axis=1, ddof=1, dtype="float32"),
    case("_npi_std", "N,T", ddof=1, keepdims=True),
    case("_npi_norm", "N,2,M", flag=-2),
    case("_npi_norm", "N,2,M", axis=(0, 2), flag=1, keepdims=True),
    *(case("_npi_norm", ties("N,T"), axis=(1,), ord=order) for order in (0, 1, 2, 3)),
    *(case("_npi_norm", "N,M", ord=order) for order in (1, -1)),
    case("_np_cumsum", "N,T", axis=1),
    case("_np_cumsum", "N,T", axis=-2, reference=lambda x: [x.cumsum(0)]),  # MXNet fails on a negative axis
    case("_np_cumsum", ties("N,T", "bool")),
    case("_np_cumsum", normal("N,T", scale=5), axis=0, dtype="int32"),
    case("_npi_average", "N,T", weighted=False),
    case("_npi_average", integers("N,T,M", 0, 9, "int32"), axis=(0, 2), weighted=False, returned=True),
    case("_npi_average", "N,T,M", uniform("N,T,M", 1, 2), axis=(-1,), returned=True),
    case("_npi_average", "N,T,M", uniform("T", 1, 2), axis=(1,), returned=True),
    case("_npi_norm", "N,2,M", ord=1),
    case("_npi_norm", "N,M", ord=1, flag=-2),
    case("_npi_norm", "N,M", axis=(0, 1), ord=1, flag=1),
    case("_npi_norm", "N,M", axis=(1, 0), ord="inf"),
    case("_npi_var", uniform("N,T", 100, 101), axis=1, dtype="float64"),
    case("_npi_average", normal("N,T", "float64"), weighted=False, tolerance=1e-9),
    case("_npi_average", "N,T,M", uniform("M", 1, 2), axis=(2,)),
]
