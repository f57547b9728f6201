import numpy as np

from cases import case, given, normal, weight

EXTREMES = given([-1e4, -30, -1, 0, 1, 30, 1e4])


def log_sigmoid(x):
    return [np.log(1 / (1 + np.exp(-x)))]


def mean_slope(x):
    """`rrelu` cannot be recorded: MXNet has a second output, a mask, which it leaves uninitialised at inference."""
    return [np.maximum(x, x * 0.3)]


def mish(x):
    return [x * np.tanh(np.log1p(np.exp(x)))]


def gelu_tanh(x):
    return [(x / (1 + np.exp(-1.5957691216 * x - 0.0713548163 * x**3))).astype(x.dtype)]


CASES = [
    *(
        case("Activation", data, act_type=kind)
        for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign")
        for data in ("N,T", EXTREMES)
    ),
    case("Activation", normal("N,T", "float16"), act_type="softrelu"),
    case("Activation", "N,T", act_type="log_sigmoid", reference=log_sigmoid),
    case("Activation", "N,T", act_type="mish", reference=mish),
    *(case("LeakyReLU", "N,2,T", act_type=kind, slope=0.1) for kind in ("leaky", "elu", "selu", "gelu")),
    case("LeakyReLU", "N,T", act_type="rrelu", lower_bound=0.1, upper_bound=0.5, reference=mean_slope),
    *(case("LeakyReLU", EXTREMES, act_type=kind) for kind in ("leaky", "elu", "gelu")),
    case("LeakyReLU", normal("N,T", "float64"), act_type="gelu"),
    case("LeakyReLU", "N,3,H,3", weight("3"), act_type="prelu"),
    case("LeakyReLU", "N,3", weight("3"), act_type="prelu"),
    case("LeakyReLU", "N,C,T", weight("1"), act_type="prelu"),
    case("LeakyReLU", "N,C,T", "C", act_type="prelu"),
    case("LeakyReLU", "2,3,T", weight("2,3"), act_type="prelu"),
    case("LeakyReLU", "2,3,T", weight("2"), act_type="prelu"),
    case("LeakyReLU", "4", weight("4"), act_type="prelu"),
    case("LeakyReLU", normal("N,T", scale=2), act_type="gelu_tanh", reference=gelu_tanh),
    case("LeakyReLU", "N,3", weight(""), act_type="prelu", reference=lambda x, gamma: [np.where(x > 0, x, x * gamma)]),
]
