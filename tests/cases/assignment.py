from cases import case, given, integers, row_sparse

MASK = given([[1, 0, 1], [0, 0, 1]], "bool")


def in_place(op, /, *inputs, **attrs):
    return case(op, *inputs, recorded_with="in-place call", **attrs)


CASES = [
    in_place("_scatter_set_nd", "3,4,2", "3,2", given([[0, 2, 1], [3, 1, 0]]), shape=(3, 4, 2)),
    in_place(
        "_scatter_set_nd",
        integers("3,2", 0, 9, "int32"),
        integers("2,2", 10, 19, "int32"),
        given([[2, 0]], "int64"),
        shape=(3, 2),
    ),
    case("fill_element_0index", "N,T", "N", integers("N", 0, 5), recorded_with="call"),
    case("_sparse_retain", row_sparse("T,N"), given([0, 3])),
    in_place("_npi_boolean_mask_assign_scalar", "N,T", integers("N,T", 0, 2, "bool"), value=2.5),
    in_place(
        "_npi_boolean_mask_assign_scalar",
        integers("N,T,2", 0, 9, "int32"),
        integers("T", 0, 3),
        value=-2.5,
        start_axis=1,
    ),
    in_place("_npi_boolean_mask_assign_tensor", "2,3", MASK, "3"),
    in_place("_npi_boolean_mask_assign_tensor", "N,T", integers("N,T", 0, 2, "bool"), ""),
    in_place("_npi_boolean_mask_assign_tensor", "N,2,3,M", MASK, "N,3,M", start_axis=1),
    in_place("_npi_boolean_mask_assign_tensor", "N,2,3,M", MASK, "N,M", start_axis=1),
    in_place("_npi_boolean_mask_assign_tensor", "2,3,M", MASK, "1,M"),
    in_place("_npi_boolean_mask_assign_tensor", "2", given([0, 0], "bool"), "0"),
    case("_sparse_retain", row_sparse("T,N"), given([1, 2, 4], "int64")),
]
