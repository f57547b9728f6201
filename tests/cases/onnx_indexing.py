"""MXNet lacks these operators, so NumPy or a worked example is the reference."""

import numpy as np

from cases import case, given, integers


def indices(values):
    return given(values, "int64")


def written(x, places, updates):
    out = x.copy()
    out[places] = updates
    return [out]


BOXES = given([[[0, 0, 2, 2], [2, 2.2, 0, 0.2], [5, 5, 6, 6], [8, 8, 9, 9]]])
SCORES = given([[[0.5, 0.9, 0.7, 0.1], [0.9, 0.8, 0.1, 0.1]]])

CASES = [
    case(
        "_onnx_gather_elements",
        "N,4",
        integers("N,T", -4, 4, "int64"),
        axis=-1,
        reference=lambda x, at: [np.take_along_axis(x, at, 1)],
    ),
    case(
        "_onnx_scatter_elements",
        "T,3",
        indices([[-1, 2]]),
        "1,2",
        reference=lambda x, at, new: written(x, (at[0], [0, 1]), new[0]),
    ),
    case(
        "_onnx_scatter_nd",
        "T,3,N",
        indices([[4, 0], [1, -1]]),
        "2,N",
        reference=lambda x, at, new: written(x, tuple(at.T), new),
    ),
    case("_onnx_nonzero", integers("N,T", 0, 2), reference=lambda x: [np.argwhere(x).T]),
    case(
        "_onnx_unique",
        given([2, 1, 1, 3, 2, 2]),
        sorted=False,
        reference=lambda x: [np.float32([2, 1, 3]), *map(np.int64, ([0, 1, 3], [0, 1, 1, 2, 0, 0], [3, 2, 1]))],
    ),
    case(
        "_onnx_nms",
        *(BOXES, SCORES, indices([3]), given([0.5]), given([0.2])),
        has_floor=True,
        reference=lambda *_: [np.int64([[0, 0, 1], [0, 0, 2], [0, 1, 0]])],
    ),
]
