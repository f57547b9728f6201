from cases import case, integers, normal

CASES = [
    case("Pad", "N,1,M,2", mode="constant", pad_width=(0, 0, 0, 0, 1, 0, 2, 1), constant_value=1.5),
    case("Pad", normal("1,1,M,D", "float16"), mode="reflect", pad_width=(0, 0, 0, 0, 2, 1, 0, 3)),
    case("Pad", "1,1,2,M,2", mode="edge", pad_width=(0, 0, 0, 0, 1, 0, 0, 2, 1, 1)),
    case("_npi_pad", integers("N,2", 0, 9, "int32"), pad_width=((1, 0), (0, 2)), constant_value=2.5),
    case("_npi_pad", "N,2", pad_width=((1, 0), (0, 2)), mode="edge"),
    case("_npi_pad", "N,3", pad_width=((5, 1), (0, 2)), mode="reflect"),
    case("_npi_pad", "N,1", pad_width=((5, 1), (1, 2)), mode="symmetric"),
    case("_npi_pad", "N,M", pad_width=((1, 0), (1, 2)), mode="maximum"),
    case("_npi_pad", "N,M", pad_width=((0, 0), (2, 1)), mode="minimum"),
]
