"""MXNet lacks these operators, so NumPy is the reference."""

import numpy as np

from cases import case, given, integers, weight


def sizes(*values):
    return weight(given(values, "int64"))


def shape_of(source):
    return case("shape_array", source)


CASES = [
    case("_onnx_reshape", "N,T", shape_of("T,N"), shape=(-1, -1), reference=lambda x, y: [x.reshape(y.shape)]),
    case("_onnx_reshape", "N,6", sizes(0, -1, 2), shape=(-2, 3, 2), reference=lambda x, _: [x.reshape(-1, 3, 2)]),
    case(
        "_onnx_reshape",
        "N,0",
        given([0, 4], "int64"),
        shape=(-1, -1),
        allowzero=True,
        numpy_mode=True,
        reference=lambda x, target: [x.reshape(target)],
    ),
    case("_onnx_expand", "N,1", shape_of("1,T"), shape=(-2, -1), reference=lambda x, y: [x * np.ones_like(y)]),
    case(
        "_onnx_tile",
        integers("2,T", 0, 9, "int32"),
        shape_of("N,1"),
        shape=(-1, -2),
        reference=lambda x, y: [np.tile(x, y.shape)],
    ),
    case(
        "_onnx_range",
        *(given(bound) for bound in (4, -1, -1.5)),
        shape=(-1,),
        numpy_mode=True,
        reference=lambda *bounds: [np.float32([4, 2.5, 1, -0.5])],
    ),
    case(
        "_onnx_slice",
        "N,T",
        given([-2, -9], "int64"),
        given([-99, -99], "int64"),
        axes=(-1, 0),
        steps=(-2, -1),
        shape=(-1, -1),
        reference=lambda x, *bounds: [x[:1, -2::-2]],
    ),
    case(
        "_onnx_pad",
        "N,T",
        given([0, -1, 0, 2], "int64"),
        given(7),
        shape=(-2, -1),
        numpy_mode=True,
        reference=lambda x, *_: [np.pad(x[:, 1:], [(0, 0), (0, 2)], constant_values=7)],
    ),
    case(
        "_onnx_pad",
        "N,T",
        sizes(1, 2, 0, -1),
        shape=(-1, -1),
        mode="reflect",
        reference=lambda x, _: [np.pad(x[:, :-1], [(1, 0), (2, 0)], "reflect")],
    ),
    case("_onnx_keep", "N,2", integers("T", 0, 2, "int64"), reference=lambda x, _: [x]),
]
