from cases import case, normal, weight

CASES = [
    case("FullyConnected", "N,5", weight("3,5"), weight("3"), num_hidden=3),
    case("FullyConnected", "N,2,3,2", weight("4,12"), num_hidden=4, no_bias=True),
    case("FullyConnected", "N,T,5", weight("3,5"), weight("3"), num_hidden=3, flatten=False),
    case("FullyConnected", "N", weight("3,1"), weight("3"), num_hidden=3),
    case("FullyConnected", "5", weight("3,5"), weight("3"), num_hidden=3, flatten=False),
    case("FullyConnected", "N,C", "3,C", "3", num_hidden=3),
    case("FullyConnected", normal("N,5", "float64"), weight("3,5", "float64"), num_hidden=3, no_bias=True),
    case("Dropout", "N,T", p=0.7),
    case("Dropout", "N,T", p=0, mode="always"),
    case("Dropout", "N,T,3", mode="always", axes=(1,), tolerance=None),
]
