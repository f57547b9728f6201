from cases import case, normal, weight

PLAIN, MODULATED = "_contrib_DeformableConvolution", "_contrib_ModulatedDeformableConvolution"
SAME_SIZE = {"kernel": (3, 3), "pad": (1, 1), "num_filter": 2}
GROUPED = {"kernel": (2, 3), "stride": (2, 1), "dilate": (1, 2), "pad": (0, 1), "num_filter": 6, "no_bias": True}
GROUPED.update(num_group=2, num_deformable_group=3)

CASES = [
    case(PLAIN, "N,3,M,D", "N,18,M,D", weight("2,3,3,3"), weight("2"), **SAME_SIZE),
    case(PLAIN, "N,6,5,6", normal("N,36,2,4", scale=2), weight("6,3,2,3"), **GROUPED),
    case(MODULATED, "N,3,M,D", "N,18,M,D", "N,9,M,D", weight("2,3,3,3"), weight("2"), **SAME_SIZE),
    case(MODULATED, "N,6,5,6", normal("N,36,2,4", scale=2), "N,18,2,4", "6,3,2,3", **GROUPED),
]
