import numpy as np

from cases import case, given, integers, normal


def masked(x, mask, axis):
    weights = np.exp(x) * mask
    return weights / np.maximum(weights.sum(axis, keepdims=True), 1e-30)


def masked_logarithm(x, mask):
    with np.errstate(divide="ignore"):
        return [np.log(masked(x, mask, -1))]


CASES = [
    case("softmax", "N,T"),
    case("softmax", "N,C,T", axis=1, temperature=0.5),
    case("softmax", normal("N,C,T", scale=200), axis=-3),
    case("softmax", given([[0, -np.inf, 1], [-1e18, 2, -1e18]])),
    case("softmax", normal("N,T", "float16"), dtype="float32", tolerance=1e-2),
    case("softmax", normal("N,T", "float64"), dtype="float32"),
    case("softmax", "N,M,T", integers("N,M", 0, 6, "int32"), use_length=True),
    case("softmax", normal("N,T,M", "float16"), integers("N,M", 0, 6, "int64"), use_length=True, axis=1, temperature=2),
    case("softmax", "T", given([3], "int32"), use_length=True),
    case("log_softmax", normal("N,T", scale=100)),
    case("log_softmax", "N,C,T", axis=1, temperature=3),
    case("softmin", "N,T"),
    case("softmin", "N,C,T", axis=0, temperature=2, dtype="float64"),
    case("SoftmaxActivation", "N,C,T"),
    case("SoftmaxActivation", "N,C,2,T", mode="channel"),
    case("SoftmaxActivation", "N,C,T", type="channel", reference=lambda x: [masked(x, True, 1)]),
    case("masked_softmax", "N,T,M", integers("N,1,M", 0, 2, "bool"), reference=lambda x, mask: [masked(x, mask, 2)]),
    case(
        "masked_softmax",
        "T,2",
        given([[1, 0]], "bool"),
        axis=0,
        temperature=2,
        normalize=False,
        reference=lambda x, mask: [masked(x / 2, mask, 0)],
    ),
    case("masked_log_softmax", "N,T", integers("N,T", 0, 2, "bool"), reference=masked_logarithm),
]
