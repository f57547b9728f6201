from cases import case, integers

CASES = [
    case("_npi_diff", "N,T"),
    case("_npi_diff", integers("T,N", 0, 99, "uint8"), n=3, axis=0),
    case("_npi_diff", "M,2", n=3, axis=-2),
    case("_npi_diff", "T", n=0),
    case("_npi_ediff1d", "N,T"),
    case("_npi_ediff1d", integers("T", 0, 9, "int32"), to_begin_scalar=-2.5, to_end_scalar=7),
    case("_npi_ediff1d", "T", "N,2", "M", to_begin_arr_given=True, to_end_arr_given=True),
    case("_npi_ediff1d", "T", "M", to_begin_scalar=1, to_end_arr_given=True),
]
