from cases import case

CASES = [
    case("Correlation", "N,C,M,D", "N,C,M,D", pad_size=1),
    case("Correlation", "1,2,H,W", "1,2,H,W", kernel_size=3, max_displacement=3, stride1=2, stride2=2, pad_size=2),
    case("Correlation", "N,3,M,D", "N,3,M,D", max_displacement=0, is_multiply=False),
]
