from cases import case, normal, uniform


def pooling(data, pool_type, op="Pooling", **attrs):
    return case(op, data, pool_type=pool_type, **attrs)


FULL = {"pooling_convention": "full", "kernel": (3, 3), "stride": (2, 2)}
# At some sizes the last window starts in the padding, or beyond it.
OVERHANGING = {"pooling_convention": "full", "kernel": (2, 3), "stride": (3, 3), "pad": (1, 1)}
NEGATIVE = uniform("N,2,H,W", -2, -1)

CASES = [
    pooling("N,2,H,W", "max", kernel=(3, 3), stride=(2, 2), pad=(1, 1)),
    pooling(NEGATIVE, "max", **FULL),
    pooling(NEGATIVE, "max", **OVERHANGING),
    pooling(normal("N,2,H,W", "float16"), "max", **OVERHANGING),
    pooling(normal("N,2,T", "float64"), "max", kernel=(3,), stride=(2,), pooling_convention="same", pad=(0, 0, 0)),
    pooling("N,T,2", "max", kernel=(2,), layout="NWC"),
    pooling(case("Pad", NEGATIVE, mode="constant", pad_width=(0, 0, 0, 0, 1, 1, 1, 1)), "max", kernel=(3, 3)),
    pooling("N,2,H,W", "avg", kernel=(3, 2), pad=(1, 1)),
    pooling("N,2,H,W", "avg", kernel=(3, 2), pad=(1, 1), count_include_pad=False),
    pooling("N,2,H,W", "avg", **FULL),
    pooling("N,2,H,W", "avg", **FULL, pad=(1, 1)),
    pooling("N,2,H,W", "avg", **OVERHANGING),
    pooling("N,2,H,W", "avg", **OVERHANGING, count_include_pad=False),
    pooling("N,D,3,W,2", "avg", kernel=(2, 2, 3), stride=(2, 1, 2), layout="NDHWC"),
    pooling(normal("N,2,H,W", "float64"), "sum", **OVERHANGING),
    *(pooling("N,2,H,W", "lp", **FULL, p_value=power) for power in (1, 2, 3)),
    *(pooling("N,C,H,W", kind, global_pool=True, kernel=(9, 9), pad=(1, 1)) for kind in ("max", "avg", "sum")),
    pooling("N,T,C", "lp", global_pool=True, p_value=2, layout="NWC"),
    pooling(NEGATIVE, "max", "Pooling_v1", kernel=(3, 3), stride=(2, 2), pad=(1, 1)),
    pooling(NEGATIVE, "max", "Pooling_v1", **FULL, pad=(1, 1)),
    pooling("N,2,H,W", "avg", "Pooling_v1", **FULL, pad=(1, 1)),
    pooling("N,2,H,W", "avg", "Pooling_v1", global_pool=True, kernel=(1, 1)),
    case("_contrib_AdaptiveAvgPooling2D", "N,C,H,W"),
    case("_contrib_AdaptiveAvgPooling2D", "N,2,H,W", output_size=3),
    case("_contrib_AdaptiveAvgPooling2D", "N,2,6,4", output_size=(2, 2)),
    case("_contrib_AdaptiveAvgPooling2D", "N,1,M,W", output_size=(5, 1)),
    pooling("N,2,H,W", "sum", kernel=(2, 2), p_value=2),
]
