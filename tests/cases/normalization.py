import numpy as np

from cases import case, given, normal, uniform, weight


def statistics(channels, dtype="float32"):
    return *(weight(channels, dtype) for _ in range(3)), weight(uniform(channels, 0.5, 2, dtype))


def affine(size, dtype="float32"):
    return weight(size, dtype), weight(size, dtype)


def group_norm_by_channel(x, gamma, beta):
    groups = x.reshape(len(x), 2, -1)
    standard = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    return [standard.reshape(x.shape) * gamma[:, None] + beta[:, None]]


CASES = [
    case("BatchNorm", "N,3,H,W", *statistics("3")),
    case("BatchNorm", "N,3", *statistics("3"), fix_gamma=False, eps=0.1),
    case("BatchNorm", "N,T,3", *statistics("3"), fix_gamma=False, axis=-1),
    case("BatchNorm", "3,T", *statistics("3"), axis=0),
    case("BatchNorm", "N,3,2,W", *statistics("3"), output_mean_var=True),
    case("BatchNorm", "N,C,2", "C", "C", "C", uniform("C", 0.5, 2)),
    case("BatchNorm", normal("N,3,T", "float16"), *statistics("3"), fix_gamma=False),
    case("BatchNorm", normal("N,3,T", "float64"), *statistics("3", "float64"), fix_gamma=False),
    case("BatchNorm_v1", "N,3,2,W", *statistics("3"), fix_gamma=False),
    case("_contrib_SyncBatchNorm", "N,3,2,W", *statistics("3"), fix_gamma=False, key="bn"),
    case("_contrib_BatchNormWithReLU", "N,3,2,W", *statistics("3"), fix_gamma=False),
    case("LayerNorm", "N,T,6", *affine("6")),
    case("LayerNorm", "N,4,T", *affine("4"), axis=1, eps=0.01),
    case("LayerNorm", "3,T", *affine("3"), axis=0, output_mean_var=True),
    case("LayerNorm", normal("N,6", "float16"), *affine("6", "float16")),
    case("_copy", case("LayerNorm", normal("N,6", "float16"), *affine("6", "float16"), output_mean_var=True)),
    case("LayerNorm", normal("N,6", "float64"), *affine("6", "float64")),
    case("InstanceNorm", "N,3,2,W", *affine("3")),
    case("InstanceNorm", "N,2,T", *affine("2"), eps=0.1),
    case("GroupNorm", "N,C,2,W", *affine("2"), num_groups=2),
    case("GroupNorm", "N,6,T", *affine("3"), num_groups=3, output_mean_var=True),
    case("GroupNorm", "N,6,T", *affine("6"), num_groups=2, reference=group_norm_by_channel),
    case("L2Normalization", "N,C,T"),
    case("L2Normalization", "N,C,2,3", mode="channel", eps=0.5),
    case("L2Normalization", normal("N,2,T,3", "float64"), mode="spatial"),
    case("LRN", "N,C,2,W", nsize=3),
    case("LRN", "N,C,2,3", nsize=5, alpha=0.3, beta=0.5, knorm=1),
    case("LRN", "N,C,2,3", nsize=3, alpha=0.3, beta=-0.5),
    case(
        "BatchNorm",
        "N,T,3",
        weight("3"),
        weight("3"),
        weight("3"),
        weight(uniform("3", 0.5, 2)),
        axis=2,
        act_type="tanh",
        reference=lambda x, _, beta, mean, var: [np.tanh((x - mean) / np.sqrt(var + 1e-3) + beta)],
    ),
    case(
        "BatchNorm",
        case("Convolution", "N,1,H,W", weight(given([[[[2]]]])), kernel=(1, 1), num_filter=1, no_bias=True),
        *(weight(given([value])) for value in (1, 0.5, 0.25, 3)),
        eps=1,
        act_type="relu",
        reference=lambda x, *_: [np.maximum(x + 0.375, 0)],
    ),
]
