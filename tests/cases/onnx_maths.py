"""MXNet lacks these operators, so NumPy is the reference. tests/importer has more tests of Resize."""

import numpy as np

from cases import case, given, integers, uniform, weight

CASES = [
    case("_onnx_round", given([-2.5, -0.5, 0.5, 1.5, 2.5, 2.6]), reference=lambda x: [np.float32([-2, 0, 0, 2, 2, 3])]),
    case("_onnx_fmod", uniform("N,T", -9, 9), uniform("T", 1, 3), reference=lambda a, b: [a - np.trunc(a / b) * b]),
    case("_onnx_fmod", integers("N,T", -9, 9, "int32"), given(-4, "int32"), reference=lambda a, b: [np.fmod(a, b)]),
    case("_onnx_resize", "N,T", weight(given([3])), axes=(1,), shape=(-2, -1), reference=lambda x, _: [x.repeat(3, 1)]),
    case(
        "_onnx_resize",
        "N,1,2",
        weight(given([3], "int64")),
        axes=(-1,),
        shape=(-2, 1, 3),
        mode="linear",
        coordinate_transformation_mode="align_corners",
        reference=lambda x, _: [x @ np.float32([[1, 0.5, 0], [0, 0.5, 1]])],
    ),
]
