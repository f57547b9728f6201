import numpy as np

from cases import case, given, uniform

PREFIX = "_contrib_interleaved_matmul_"

CASES = [
    case(PREFIX + "selfatt_qk", "T,N,18", heads=3),
    case(PREFIX + "selfatt_valatt", "T,3,12", uniform("6,T,T", 0, 1), heads=2),
    case(PREFIX + "selfatt_valatt", "T,N,K", uniform("N,T,T", 0, 1), heads=1),
    case(PREFIX + "encdec_qk", "T,N,6", "M,N,12", heads=2),
    case(PREFIX + "encdec_valatt", "M,2,12", uniform("6,T,M", 0, 1), heads=3),
    # The product overflows float16 before it is scaled.
    case(
        PREFIX + "selfatt_qk", given([[[160] * 12]], "float16"), heads=1, reference=lambda x: [np.float16([[[51200]]])]
    ),
]
