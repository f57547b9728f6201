from cases import case, given, integers, normal, row_sparse, uniform, weight

CASES = [
    case("Embedding", uniform("N,T", -2, 8), weight("5,3"), input_dim=5, output_dim=3),
    case(
        "Embedding", integers("N", 0, 5, "int32"), weight("5,3", "float16"), input_dim=5, output_dim=3, dtype="float16"
    ),
    case("_contrib_SparseEmbedding", integers("N", 0, 5), row_sparse(weight("5,3")), input_dim=5, output_dim=3),
    case("take", "T,2", uniform("N,M", -9, 9)),
    case("take", "N,T", integers("M", -19, 19, "int32"), axis=-1, mode="wrap"),
    case("take", "N,T", integers("M", 0, 5, "int64"), axis=1, mode="raise"),
    case("pick", "N,T,2", uniform("N,2", -9, 9), axis=1),
    case("pick", "N,T", integers("N,1", -9, 9, "int32"), keepdims=True, mode="wrap"),
    case("pick", "T", given([2])),
    case("batch_take", "N,T", integers("N", -2, 9, "int32")),
    case("batch_take", "N,T", integers("N,1", 0, 5, "int32")),
    case("one_hot", uniform("N,T", -2, 5), depth=3),
    case("one_hot", integers("T", -1, 4, "int64"), depth=3, on_value=2.5, off_value=-1, dtype="int32"),
    case("gather_nd", "T,M,2", integers("2,N,D", -3, 3)),
    case("scatter_nd", normal("3,2", "float64"), given([[0, 2, 1], [1, 1, 0]]), shape=(3, 2, 2)),
    case("_contrib_index_copy", "T,N", given([3, 1], "int64"), "2,N"),
    case("_contrib_index_array", "N,M"),
    case("_contrib_index_array", "N,2,M", axes=(-1, 0)),
    case("_contrib_boolean_mask", "T,N", integers("T", 0, 2)),
    case("_ravel_multi_index", integers("3,T", 0, 3), shape=(-1, 4, 3)),
    case("_unravel_index", integers("T", 0, 36, "int32"), shape=(-1, 4, 3)),
    case("_npi_advanced_indexing", "T,N", integers("M,2", 0, 5, "int32"), reference=lambda x, at: [x[at]]),
    case("_npi_advanced_indexing", "T,N", integers("T", 0, 2, "bool"), reference=lambda x, at: [x[at]]),
    case(
        "_npi_advanced_indexing_multiple",
        "T,M,2",
        integers("2,N", -3, 3, "int64"),
        reference=lambda x, at: [x[tuple(at)]],
    ),
    case("_npi_advanced_indexing", "T,N", given([-1, 2, -3], "int64"), reference=lambda x, at: [x[at]]),
]
