from cases import case, integers

CASES = [
    case("diag", "M"),
    case("diag", integers("M", 1, 9, "int32"), k=-2),
    case("diag", "T,K", k=1),
    case("diag", "M,2,T", k=-1, axis1=-1, axis2=0),
    case("_npi_tril", "2,M,D", k=-1),
    case("_npi_tril", integers("M", 1, 9, "int64"), k=1),
]
