from cases import Input, case, integers, uniform, weight


def boxes(shape):
    return Input(shape, lambda rng, size: rng.uniform((0, 0, 2, 2), (1, 1, 4, 4), size), "float32", "boxes")


CASES = [
    case("_contrib_bipartite_matching", "N,T,M", threshold=0.3),
    case("_contrib_bipartite_matching", integers("M,T", 0, 4, "float64"), threshold=2, is_ascend=True),
    case("_contrib_bipartite_matching", "N,2,T,K", threshold=-1, topk=1),
    case(
        "_contrib_box_encode",
        integers("N,T", -1, 2),
        integers("N,T", 0, 3),
        boxes("N,T,4"),
        boxes("N,M,4"),
        weight("4"),
        weight(uniform("4", 0.1, 0.2)),
    ),
]
