import numpy as np

from cases import case, given, normal, variable, weight
from cases.normalization import statistics
from cases.quantization import CALIBRATED, min_max, signed, unsigned

FILTERS, BIAS = weight(normal("2,3,3,3", scale=0.2)), weight("2")
INT8_DENSE = weight(signed("3,4")), weight(signed("3"))
INT8_RANGES = *min_max(-1.3, 1.3), *min_max(-0.7, 0.7), *min_max(-0.3, 0.3)
POSITIVE = {"min_calib_range": 0, "max_calib_range": 2.3}
REAL = {"quantized": True, "enable_float_output": True}
RELU = {"op": "Activation", "act_type": "relu"}


def then(x, op=None, **attrs):
    return case(op, x, **attrs) if op else x


def fused_conv(*inputs, no_bias=False, activation=None, **attrs):
    x = case("Convolution", *map(variable, "xw" if no_bias else "xwb"), kernel=(3, 3), num_filter=2, no_bias=no_bias)
    if attrs.get("with_bn"):
        x = case("BatchNorm", x, *map(variable, ("gamma", "beta", "mean", "var")), fix_gamma=False)
    if attrs.get("with_sum"):
        x = case("elemwise_add", x, variable("sum"))
    return case("_sg_mkldnn_conv", *inputs, subgraphs=[[then(x, **activation or {})]], **attrs)


def fused_dense(*inputs, flatten=True, activation=None, **attrs):
    x = case("FullyConnected", *map(variable, "xwb"), num_hidden=3, flatten=flatten)
    return case("_sg_mkldnn_fully_connected", *inputs, subgraphs=[[then(x, **activation or {})]], **attrs)


def integer_sums(x, w, b, *ranges):
    """A 1x1 convolution. On a CPU, MXNet refuses int8 data for it, and adds the bias in the wrong units."""
    data, filters, bias = (reach / 127.5 for reach in ranges[1::2])
    sums = np.einsum("nchw,fc->nfhw", x.astype("int32"), w[:, :, 0, 0].astype("int32"))
    high = ranges[1] / 127 * ranges[3] / 127 * 2**31
    return [sums + np.rint(b * bias / (data * filters)).astype("int32")[:, None, None], -high, high]


def attention(op, *inputs, **attrs):
    plain = case(f"_contrib_interleaved_matmul_selfatt_{op}", *map(variable, "x" if op == "qk" else "xa"), heads=2)
    return case(f"_sg_mkldnn_selfatt_{op}", *inputs, subgraphs=[[plain]], heads=2, **attrs)


CASES = [
    fused_conv("N,3,D,M", FILTERS, BIAS, activation={"op": "LeakyReLU"}, with_act=True),
    fused_conv("N,3,4,4", FILTERS, *statistics("2"), "N,2,2,2", no_bias=True, with_bn=True, with_sum=True),
    fused_conv(signed("N,3,D,M"), FILTERS, BIAS, *min_max(-1, 1), quantized=True, **CALIBRATED),
    fused_conv(signed("N,3,D,M"), FILTERS, BIAS, given([-1]), given([1.2]), quantized=True),
    fused_conv(
        unsigned("N,3,4,4"),
        FILTERS,
        BIAS,
        *statistics("2"),
        unsigned("N,2,2,2"),
        *min_max(0, 1),
        *min_max(0, 1.7),
        activation=RELU,
        **dict.fromkeys(("with_bn", "with_sum", "with_postsum_relu", "quantized"), True),
        **POSITIVE,
    ),
    # A channel with tiny weights, whose quantised bias would overflow int32.
    fused_conv(
        signed("N,3,3,3"), weight(normal("2,3,3,3", scale=1e-9)), BIAS, *min_max(-1, 1), quantized=True, **CALIBRATED
    ),
    fused_dense("N,2,2", weight("3,4"), weight("3"), activation={"op": "square"}, with_eltwise=True),
    fused_dense(signed("N,4"), *INT8_DENSE, *INT8_RANGES, quantized=True),
    fused_dense(signed("N,T,4"), *INT8_DENSE, *INT8_RANGES, flatten=False, **REAL),
    fused_dense(
        signed("N,4"), *INT8_DENSE, *INT8_RANGES, activation=RELU, with_eltwise=True, quantized=True, **POSITIVE
    ),
    fused_dense(unsigned("N,4"), weight("3,4"), weight("3"), *min_max(0, 2), channel_wise_quantize=True, **REAL),
    case(
        "_contrib_quantized_fully_connected", unsigned("N,4"), INT8_DENSE[0], *INT8_RANGES[:4], num_hidden=3, no_bias=1
    ),
    case("_contrib_quantized_fully_connected", signed("N,4"), *INT8_DENSE, *INT8_RANGES, num_hidden=3),
    case(
        "_contrib_quantized_conv",
        signed("N,3,2,W"),
        weight(signed("2,3,1,1")),
        weight(signed("2")),
        *INT8_RANGES,
        kernel=(1, 1),
        num_filter=2,
        reference=integer_sums,
    ),
    case("_contrib_quantized_elemwise_mul", signed("N,T"), signed("N,T"), *INT8_RANGES[:4]),
    case("_contrib_quantized_elemwise_mul", signed("N,T"), signed("N,T"), *INT8_RANGES[:4], **CALIBRATED),
    attention("qk", "T,N,12"),
    attention("qk", signed("T,N,12"), *min_max(-1, 1), quantized=True, **CALIBRATED),
    attention("valatt", signed("T,1,12"), unsigned("2,T,T"), *min_max(-1, 1), *min_max(0, 1), **REAL),
    fused_conv(signed("N,3,D,M"), FILTERS, *min_max(-1, 1), no_bias=True, quantized=True, **CALIBRATED),
    fused_dense(
        unsigned("N,4"),
        weight(normal("3,4", scale=1e-9)),
        weight("3"),
        *min_max(0, 2),
        channel_wise_quantize=True,
        **REAL,
    ),
]
