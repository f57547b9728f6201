from cases import case, normal, uniform, weight


def dominant(shape):
    """Matrices whose triangles differ, and are each half of a positive definite one."""
    return case("broadcast_add", uniform(f"{shape},T,T", -1, 1), case("_linalg_makediag", uniform("1,T", 8, 9)))


CASES = [
    case("batch_dot", "N,T,C", "N,C,3"),
    case("batch_dot", "N,2,C,T", "N,2,3,C", transpose_a=True, transpose_b=True),
    case("_linalg_gemm2", "N,4", weight("3,4"), transpose_b=True, alpha=0.5),
    case("_linalg_gemm2", normal("C,N,2,T", "float64"), normal("C,N,2,3", "float64"), transpose_a=True, axis=0),
    case("_linalg_gemm", "N,T,C", "N,C,2", "N,T,2"),
    case("_linalg_gemm", "T,N,C", "2,N,C", "T,N,2", transpose_b=True, alpha=2, beta=-3, axis=-3),
    case("_linalg_gemm", "T,C", "C,2", "T,2", beta=0),
    case("_linalg_syrk", "N,T,C", alpha=2),
    case("_linalg_syrk", "T,C", transpose=True),
    case("_linalg_trmm", "N,T,T", "N,T,2"),
    case("_linalg_trmm", "T,T", "N,T", transpose=True, rightside=True, lower=False, alpha=2),
    *(
        case("_linalg_trsm", dominant("N"), b, transpose=transpose, rightside=b == "N,2,T", lower=lower, alpha=2)
        for b in ("N,T,2", "N,2,T")
        for transpose in (False, True)
        for lower in (False, True)
    ),
    case("_linalg_trsm", uniform("1,1", 1, 2), "1,T"),
    case("_linalg_potrf", dominant("N")),
    case("_linalg_potrf", dominant("1"), lower=False),
    case("_linalg_potrf", uniform("N,2,1,1", 1, 2, "float64")),
    case("_linalg_det", "N,M,M"),
    case("_linalg_det", "M,M"),
    case("_linalg_det", "D,D", numpy_mode=True),
    case("_linalg_extractdiag", "N,T,T", offset=1),
    case("_linalg_extractdiag", "T,T", offset=-2),
    case("_linalg_makediag", "N,T"),
    case("_linalg_makediag", "T", offset=2),
    case("_linalg_makediag", "N,2,M", offset=-1),
    case("_linalg_sumlogdiag", uniform("N,T,T", 0.5, 2)),
    case("_linalg_sumlogdiag", uniform("T,T", 0.5, 2)),
]
