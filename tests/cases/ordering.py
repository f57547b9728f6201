from cases import case, given, integers, normal

ties = integers("N,T", 0, 3)

CASES = [
    case("reverse", "N,T,2", axis=(0, 2)),
    case("_npi_flip", "N,T", axis=None),
    case("_np_roll", "N,T", shift=-13),
    case("_np_roll", "N,T,2", shift=(1, 9), axis=(0, -2)),
    case("_np_roll", "N,T", shift=2, axis=(0, 1)),
    case("sort", "N,T"),
    case("sort", normal("N,M", "float64"), axis=None, is_ascend=False),
    case("sort", given([-(2**31), 5, 0, -1], "int32"), is_ascend=False),
    case("argsort", ties),
    case("argsort", ties, axis=0, is_ascend=False, dtype="int32"),
    case("topk", ties, k=3, ret_typ="both"),
    case("topk", "N,T,2", axis=1),
    case("topk", "N,T", k=2, axis=None, ret_typ="value", is_ascend=True),
    case("topk", "N,M", k=0, ret_typ="both", dtype="int64"),
    case("topk", "T,N", k=2, axis=0, ret_typ="mask"),
    case("topk", "N,T", k=4, axis=None, ret_typ="mask"),
    *(case("_npi_rot90", "N,2,T", k=k, axes=(-1, 0)) for k in (-1, 0, 1, 6)),
    case("_npi_rot90", "N,2,T", k=1, axes=(1, 2)),
    case("_npi_rot90", "N,2,T", k=2, axes=(0, 1)),
]
