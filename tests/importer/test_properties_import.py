"""ONNX operators with random attributes and dynamic axes: the import, and its exports, against onnxruntime."""

import numpy as np
import onnx
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper

from support.onnx_models import assert_imports

pytestmark = pytest.mark.slow

seeded = settings(max_examples=15, derandomize=True, deadline=None, database=None)
RUNS = ({"N": 2, "H": 9, "W": 10}, {"N": 1, "H": 12, "W": 7})
FAR = 2**63 - 1
AUTO_PADS = ["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


def check(op_type, *inputs, outputs=1, **attributes):
    """A tuple is the shape of a float input, an array is a constant, and None is left out."""
    named = {f"x{at}": x for at, x in enumerate(inputs) if x is not None}
    names, results = [f"x{at}" * (x is not None) for at, x in enumerate(inputs)], [f"y{at}" for at in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op_type, names, results, **attributes)],
        op_type,
        [helper.make_tensor_value_info(k, onnx.TensorProto.FLOAT, x) for k, x in named.items() if isinstance(x, tuple)],
        [onnx.ValueInfoProto(name=name) for name in results],
        [numpy_helper.from_array(x, name) for name, x in named.items() if isinstance(x, np.ndarray)],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 22)])
    assert_imports(model, *RUNS, opset=21)


def numbers(low, high, count=2):
    return st.lists(st.integers(low, high), min_size=count, max_size=count)


def one_of(*choices):
    return st.sampled_from(choices)


images = one_of(("N", 4, "H", "W"), (2, 4, 8, 9))


@st.composite
def windows(draw):
    kernel, auto_pad = draw(numbers(1, 3)), draw(one_of(*AUTO_PADS))
    window = {"kernel_shape": kernel, "strides": draw(numbers(1, 3)), "auto_pad": auto_pad}
    if auto_pad.startswith("SAME"):  # where onnxruntime has no dilations, and a stride over the kernel's size crops
        return window | {"strides": list(map(min, kernel, window["strides"]))}
    pads = [min(pad, size - 1) for pad, size in zip(draw(numbers(0, 2, 4)), kernel * 2)]
    pads = {"pads": draw(one_of(pads, pads[:2] * 2))} if auto_pad == "NOTSET" else {}
    return window | pads | {"dilations": draw(one_of([1, 1], [1, 1], [2, 1]))}


def weights(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@seeded
@given(images, windows(), one_of(1, 2), one_of(None, weights(2)))
def test_conv(shape, window, group, bias):
    check("Conv", shape, weights(2, 4 // group, *window["kernel_shape"]), bias, group=group, **window)


@seeded
@given(images, windows(), one_of(1, 2), one_of(None, weights(2)), numbers(0, 2))
def test_conv_transpose(shape, window, group, bias, extra):
    extra = [each % stride for each, stride in zip(extra, window["strides"])]
    weight = weights(4, 2 // group, *window["kernel_shape"])
    check("ConvTranspose", shape, weight, bias, group=group, output_padding=extra, **window)


@seeded
@given(images, windows(), st.booleans(), one_of(1, 2), st.booleans())
def test_max_pool(shape, window, ceil_mode, outputs, storage_order):
    check("MaxPool", shape, outputs=outputs, ceil_mode=ceil_mode, storage_order=storage_order, **window)


@seeded
@given(images, windows(), st.booleans(), st.booleans())
def test_average_pool(shape, window, ceil_mode, count_include_pad):
    is_agreed = not (ceil_mode and window.get("dilations") == [2, 1])
    check("AveragePool", shape, ceil_mode=ceil_mode, count_include_pad=count_include_pad and is_agreed, **window)


@seeded
@given(
    images,
    one_of("nearest", "linear", "cubic"),
    one_of("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"),
    one_of("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    one_of(np.float32([2, 2]), np.float32([0.6, 1.7]), np.float32([3, 1]), np.int64([5, 13]), np.int64([1, 4])),
    st.booleans(),
)
def test_resize(shape, mode, coordinates, rounding, target, antialias):
    assume((mode, coordinates) != ("nearest", "half_pixel_symmetric"))  # rounding errors decide its ties
    scales, sizes = (target, None) if target.dtype.kind == "f" else (None, target)
    modes = {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    check("Resize", shape, None, scales, sizes, axes=[2, 3], antialias=antialias and mode != "nearest", **modes)


@seeded
@given(images, one_of("nearest", "linear", "cubic"), one_of("zeros", "border", "reflection"), st.booleans())
def test_grid_sample(shape, mode, padding_mode, align_corners):
    check("GridSample", shape, (shape[0], 3, "W", 2), mode=mode, padding_mode=padding_mode, align_corners=align_corners)


bounds = st.lists(st.integers(-14, 14) | st.just(-FAR), min_size=2, max_size=2)


@seeded
@given(images, bounds, bounds, st.permutations([0, -1, 2]), st.lists(one_of(1, 1, 2, -1, -3), min_size=2, max_size=2))
def test_slice(shape, starts, ends, axes, steps):
    check("Slice", shape, *map(np.int64, (starts, ends, axes[:2], steps)))


@seeded
@given(images, numbers(-1, 3, 4), one_of("constant", "edge", "reflect", "wrap"), one_of([2, 3], [-1, 2]))
def test_pad(shape, pads, mode, axes):
    check("Pad", shape, np.int64(pads), np.array(1.5, np.float32), np.int64(axes), mode=mode)
