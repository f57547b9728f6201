"""MXNet 1.9.1 has none of these, so the references follow the source code of the forks."""

import numpy as np

from cases import case, normal, uniform, weight


def depthwise(data, filters):
    windows = np.lib.stride_tricks.sliding_window_view(data, (3, 3), (2, 3))[:, :, ::2, ::2]
    return [np.einsum("nchwij,cij->nchw", windows, filters[:, 0])]


def norm_add_relu(data, gamma, beta, addend, mean, variance):
    normalized = (data - mean) / np.sqrt(variance + 1e-3) * gamma + beta
    return [np.maximum(normalized + addend, 0).astype(data.dtype)]


CASES = [
    case(
        "ChannelwiseConvolution",
        "N,4,H,W",
        weight("4,1,3,3"),
        kernel=(3, 3),
        stride=(2, 2),
        num_filter=4,
        num_group=4,
        no_bias=True,
        reference=depthwise,
    ),
    case("Scale", "N,T", weight("1"), reference=lambda x, scale: [x * scale]),
    case("Scale", "N,3,H,W", weight("3"), mode="spatial", reference=lambda x, scale: [x * scale[:, None, None]]),
    case("Scale", "N,C,2,3", weight("6"), mode="channel", reference=lambda x, scale: [x * scale.reshape(2, 3)]),
    *(
        case(
            "BatchNormAddRelu",
            normal("N,H,W,3", dtype),
            weight("3"),
            weight("3"),
            normal("N,H,W,3", dtype),
            weight("3"),
            weight(uniform("3", 0.5, 2)),
            axis=3,
            fix_gamma=False,
            bn_group=2,
            reference=norm_add_relu,
        )
        for dtype in ("float32", "float16")
    ),
]
