from cases import case, given, integers, uniform

CASES = [
    case("_npx_nonzero", integers("N,2,T", -1, 2), recorded_with="call"),
    case("_npx_nonzero", given(True, "bool"), recorded_with="call"),
    case("_npx_nonzero", given([0, 0], "int8"), recorded_with="call"),
    case("_npi_unique", integers("N,T", -2, 4), recorded_with="call"),
    case(
        "_npi_unique",
        integers("N,T", 0, 4, "int32"),
        return_index=True,
        return_inverse=True,
        return_counts=True,
        recorded_with="call",
    ),
    case("_npi_unique", integers("2,H,1", 0, 2, "float64"), return_inverse=True, axis=-2, recorded_with="call"),
    case("_npi_unique", given(3, "uint8"), return_counts=True, axis=0, recorded_with="call"),
    case("_histogram", "N,T", bin_cnt=4, range=(-1, 1.5)),
    case("_histogram", integers("H,W", -2, 9), bin_cnt=3, range=(0, 6)),
    case("_histogram", integers("H,W", -2, 9, "int32"), bin_cnt=4, range=(0.5, 7)),
    case("_histogram", integers("H,W", -3, 4, "int64"), bin_cnt=9, range=(-1, 2)),
    case("_histogram", uniform("T", 0, 2, "float64"), bin_cnt=2, range=(1, 1)),
    case("_histogram", integers("H,W", -2, 9), given([-1, 0, 2.5, 3, 7.5])),
]
