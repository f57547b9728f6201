import numpy as np

from cases import case, normal, weight


def channels_last(x, w):
    """A 1x2 convolution, which MXNet computes in this layout only on a GPU."""
    return [x[:, :, :-1] @ w[:, 0, 0].T + x[:, :, 1:] @ w[:, 0, 1].T]


def transposed_channels_last(x, w):
    """A 1x2 deconvolution with the same stride, so that no windows overlap."""
    return [np.einsum("nhwc,ckf->nhwkf", x, w[:, 0]).reshape(*x.shape[:2], -1, w.shape[-1])]


def pointwise(x, w):
    """MXNet has no float16 convolution on a CPU."""
    return [np.matmul(w[:, :, 0], x, dtype="float32").astype("float16")]


def columns_of_pairs(x):
    """im2col with a kernel of 2 along each axis. MXNet defines it for one to three, and runs it only for two."""
    windows = np.lib.stride_tricks.sliding_window_view(x, [size - 1 for size in x.shape[2:]], range(2, x.ndim))
    return [windows.reshape(len(x), x.shape[1] * 2 ** (x.ndim - 2), -1)]


def conv(data, filters, op="Convolution", **attrs):
    sizes = [int(size) for size in filters.split(",")]
    bias = [] if attrs.get("no_bias") else [weight(str(sizes[0]))]
    return case(op, data, weight(filters), *bias, kernel=tuple(sizes[2:]), num_filter=sizes[0], **attrs)


def deconv(data, filters, num_group=1, **attrs):
    sizes = [int(size) for size in filters.split(",")]
    count = sizes[1] * num_group
    inputs = data, weight(filters), *([] if attrs.get("no_bias", True) else [weight(str(count))])
    return case("Deconvolution", *inputs, kernel=tuple(sizes[2:]), num_filter=count, num_group=num_group, **attrs)


LAST = {"kernel": (1, 2), "num_filter": 2, "no_bias": True, "layout": "NHWC"}
TARGETED = {"kernel": (3, 3), "num_filter": 1, "stride": (2, 2), "target_shape": (8, 5), "pad": (9, 9)}
POINTWISE = {"kernel": 1, "num_filter": 2, "no_bias": True}

CASES = [
    conv("N,3,H,W", "2,3,3,3", pad=(1, 1)),
    conv("N,4,H,W", "2,2,3,2", stride=(2, 3), dilate=(2, 1), pad=(0, 2), num_group=2, no_bias=True),
    conv("N,3,H,W", "6,1,3,3", stride=(2, 2), num_group=3),
    conv("N,2,T", "3,2,2", dilate=(3,), pad=(4,), layout="NCW"),
    conv("N,2,D,3,W", "2,2,2,3,1", stride=(2, 1, 3), pad=(1, 0, 0)),
    conv("N,2,H,W", "2,2,3,3", "Convolution_v1", stride=(2, 2)),
    case("Convolution", "N,2,T", "3,2,2", "3", kernel=2, num_filter=3, cudnn_tune="off", workspace=256),
    case("Convolution", normal("N,3,T", "float64"), weight("2,3,1", "float64"), **POINTWISE),
    case("Convolution", normal("N,3,T", "float16"), weight("2,3,1", "float16"), **POINTWISE, reference=pointwise),
    case("Convolution", "N,H,W,3", weight("2,1,2,3"), **LAST, reference=channels_last),
    deconv("N,2,D,M", "2,2,4,4", stride=(2, 2), pad=(1, 1)),
    deconv("N,4,D,M", "4,1,3,2", 2, stride=(3, 2), dilate=(1, 2), pad=(1, 0), adj=(2, 1), no_bias=False),
    deconv("N,2,T", "2,3,1", stride=(3,), adj=(2,)),
    deconv("N,2,2,M,2", "2,1,2,2,3", stride=(2, 1, 2), pad=(0, 0, 1)),
    # In float64, so that MXNet does not use oneDNN, which ignores target_shape.
    case("Deconvolution", normal("N,2,D,M", "float64"), weight("2,1,3,3", "float64"), **TARGETED),
    deconv("N,2,3,3", "2,1,2,2", target_shape=(0, 0)),
    case("Deconvolution", "N,D,M,3", weight("3,1,2,2"), **LAST, stride=(1, 2), reference=transposed_channels_last),
    case("im2col", "N,2,H,W", kernel=(2, 3), stride=(2, 3), dilate=(2, 1), pad=(1, 0)),
    case("im2col", "N,C,T", kernel=(2,), reference=columns_of_pairs),
    case("im2col", "1,2,D,2,M", kernel=(2, 2, 2), reference=columns_of_pairs),
    case("UpSampling", "N,2,D,M", scale=3, sample_type="nearest", num_args=1),
    case("UpSampling", "N,2,2,1", "N,C,4,2", scale=2, sample_type="nearest", num_args=2),
    case("UpSampling", "N,2,D,M", "N,2,D,M", scale=2, sample_type="nearest", multi_input_mode="sum", num_args=2),
    case("UpSampling", "N,2,D,M", weight("2,1,4,4"), scale=2, sample_type="bilinear", num_filter=2, num_args=2),
    case("UpSampling", "1,2,D,M", weight("2,1,5,5"), scale=3, sample_type="bilinear", num_filter=2, num_args=2),
    case("col2im", "N,12,8", output_size=(6, 5), kernel=(3, 2), stride=(2, 1), dilate=(1, 1)),
    case(
        "col2im",
        normal("N,C,6", "float64"),
        output_size=(8, 2),
        kernel=(2, 1),
        stride=(3, 1),
        dilate=(2, 1),
        pad=(1, 0),
    ),
    # On a CPU, MXNet fails with one or three axes.
    case("col2im", "N,2,3", output_size=(6,), kernel=(2,), stride=(2,), reference=lambda x: [x.mT.reshape(-1, 1, 6)]),
    case(
        "col2im", "N,C,6", output_size=(3, 1, 2), kernel=(1, 1, 1), reference=lambda x: [x.reshape(len(x), -1, 3, 1, 2)]
    ),
    case("col2im", "N,4,4", output_size=(6, 5), kernel=(2, 2), stride=(3, 3)),
]
