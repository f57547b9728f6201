import numpy as np

from cases import case, normal, weight


def dropped_ones(shape, **attrs):
    return case("Dropout", case("ones_like", shape), mode="always", **attrs)


WHOLE_ROWS = dropped_ones("9,W", axes=(1,))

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
    # With this many elements, some are certainly kept and some dropped, so the extremes are not random.
    *(case(extreme, dropped_ones("N,200", p=0.75)) for extreme in ("max", "min")),
    case("max", dropped_ones("N,T", p=1), reference=lambda x: [np.zeros(1, "float32")]),  # MXNet gives NaN
    # Each row is dropped or kept as a whole.
    case("elemwise_sub", case("max", WHOLE_ROWS, axis=1), case("min", WHOLE_ROWS, axis=1)),
]
