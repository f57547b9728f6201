from cases import case, given, integers, uniform, weight
from cases.normalization import statistics

CALIBRATED = {"min_calib_range": -2.1, "max_calib_range": 2.6}


def min_max(low, high):
    return weight(given([low])), weight(given([high]))


def signed(shape):
    return integers(shape, -127, 128, "int8")


def unsigned(shape):
    return integers(shape, 0, 256, "uint8")


def with_range(node):
    return node[0], node[1], node[2]


SUMS = integers("N,T", -(2**20), 2**20, "int32"), *min_max(-5000, 5000)
PAIR = *min_max(-1.3, 1.3), *min_max(0, 1.9)

CASES = [
    case("_contrib_quantize", "N,T", *min_max(-1.5, 1), out_type="int8"),
    case("_contrib_quantize", uniform("N,T", 0, 2), given([0]), given([1.7])),
    case("_contrib_quantize_v2", "N,T", **CALIBRATED, out_type="auto"),
    case("_contrib_quantize_v2", "N,T", min_calib_range=0, max_calib_range=1.5, out_type="auto"),
    case("_contrib_quantize_v2", uniform("N,T", -1, 3)),
    case("_contrib_quantize_v2", unsigned("N,T"), out_type="uint8"),
    case("_contrib_dequantize", signed("N,T"), *min_max(-3, 2)),
    case("_contrib_dequantize", unsigned("N,T"), given([0]), given([5])),
    case("Flatten", case("_contrib_dequantize", *with_range(case("_contrib_quantize_v2", "N,T,2", **CALIBRATED)))),
    case("_contrib_requantize", *SUMS),
    case("_contrib_requantize", *SUMS, min_calib_range=0, max_calib_range=2, out_type="auto"),
    case("_contrib_quantized_pooling", signed("N,2,H,W"), *min_max(-1, 2), kernel=(2, 2), stride=(2, 2)),
    case("_contrib_quantized_pooling", unsigned("N,2,H,W"), *min_max(0, 2), kernel=(3, 3), pad=(1, 1), pool_type="avg"),
    case("_contrib_quantized_pooling", unsigned("N,2,H,W"), *min_max(0, 1.3), kernel=(2, 2), pool_type="avg"),
    case("_contrib_quantized_act", signed("N,2,2,W"), *min_max(-1, 2), act_type="relu"),
    case("_contrib_quantized_flatten", signed("N,2,T"), *min_max(-1, 2)),
    case(
        "_contrib_quantized_embedding",
        integers("N,T", 0, 4),
        weight(signed("4,3")),
        *min_max(-1, 1),
        input_dim=4,
        output_dim=3,
    ),
    case("_contrib_quantized_concat", signed("N,2,2,W"), unsigned("N,1,2,W"), *PAIR, num_args=2),
    case("_contrib_quantized_elemwise_add", signed("N,T"), signed("N,T"), *PAIR, **CALIBRATED),
    case(
        "_contrib_dequantize",
        *with_range(
            case(
                "_contrib_requantize",
                *with_range(case("_contrib_quantized_elemwise_add", unsigned("N,T"), unsigned("N,T"), *PAIR)),
            )
        ),
    ),
    case(
        "_contrib_quantized_batch_norm",
        unsigned("N,2,2,W"),
        *statistics("2"),
        *min_max(0, 2),
        **CALIBRATED,
        fix_gamma=False,
        eps=1e-9,
    ),
    case("_contrib_quantize_v2", signed("N,T"), out_type="int8"),
    case("_contrib_quantize_v2", "N,T", min_calib_range=-0.5, max_calib_range=1.5, out_type="auto"),
    case("_contrib_quantize_v2", uniform("N,T", -1, 3), max_calib_range=1.5),
    case(
        "_contrib_quantized_concat",
        unsigned("N,1,2,2"),
        unsigned("N,1,2,1"),
        *min_max(0.2, 0.6),
        *min_max(0.1, 0.37),
        dim=3,
        num_args=2,
    ),
    case(
        "_contrib_quantized_concat",
        signed("N,1,2,W"),
        signed("N,1,2,W"),
        *min_max(-0.5, -0.2),
        *min_max(-0.9, -0.1),
        num_args=2,
    ),
]
