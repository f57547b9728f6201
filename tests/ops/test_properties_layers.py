"""Convolution and pooling with random shapes and attributes: inference, the engine and onnxruntime must agree."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cases import case, weight
from mx2onnx.ir.opsets import OPSETS
from support.harness import assert_engines_agree

pytestmark = pytest.mark.slow

quick = settings(max_examples=50, derandomize=True, database=None, deadline=None)
opsets = st.sampled_from(OPSETS)
ranks = st.integers(1, 3)
counts = st.integers(1, 3)


def numbers(rank, low, high):
    return st.tuples(*[st.integers(low, high)] * rank)


def sizes(rank):
    """Dynamic and fixed axes, each of size 5 or more."""
    return st.tuples(*[st.sampled_from(["T", "H", "W", "5", "6"])] * rank)


def shape(first, channels, rest, channels_last):
    return ",".join(map(str, (first, *rest, channels) if channels_last else (first, channels, *rest)))


def layout(rank, channels_last):
    return shape("N", "C", "DHW"[-rank:], channels_last).replace(",", "")


@quick
@given(st.booleans(), ranks, counts, counts, counts, st.booleans(), opsets, st.data())
def test_convolution(transposed, rank, groups, channels, filters, last, opset, data):
    ranges = {"kernel": (1, 3), "stride": (1, 3), "dilate": (1, 2), "pad": (0, 2)}
    attrs = {name: data.draw(numbers(rank, *bounds)) for name, bounds in ranges.items()}
    if transposed:
        adj = tuple(data.draw(st.integers(0, stride - 1)) for stride in attrs["stride"])
        attrs |= data.draw(st.sampled_from([{"adj": adj}, {"target_shape": data.draw(numbers(rank, 1, 5))}]))
    leading = (channels * groups, filters) if transposed else (filters * groups, channels)
    inputs = (
        shape("N", channels * groups, data.draw(sizes(rank)), last),
        weight(shape(*leading, attrs["kernel"], last)),
        weight(str(filters * groups)),
    )
    attrs |= {"num_filter": filters * groups, "num_group": groups, "no_bias": False, "layout": layout(rank, last)}
    assert_engines_agree(case("Deconvolution" if transposed else "Convolution", *inputs, **attrs), opset)


@settings(quick, max_examples=100)
@given(ranks, st.sampled_from(["max", "avg", "sum", "lp"]), st.booleans(), st.booleans(), opsets, st.data())
def test_pooling(rank, pool_type, count_include_pad, last, opset, data):
    convention = data.draw(st.sampled_from(["full", "valid", "same"]))
    attrs = {
        "kernel": data.draw(numbers(rank, 1, 4)),
        "stride": data.draw(numbers(rank, 1, 4)),
        "pad": data.draw(numbers(rank, 0, 0 if convention == "same" else 2)),
        "pooling_convention": convention,
        "count_include_pad": count_include_pad,
        "p_value": data.draw(st.integers(1, 2)),
        "layout": layout(rank, last),
    }
    image = shape("N", 2, data.draw(sizes(rank)), last)
    assert_engines_agree(case("Pooling", image, pool_type=pool_type, **attrs), opset)


@settings(quick, max_examples=20)
@given(sizes(2), numbers(2, 1, 9), opsets)
def test_adaptive_pooling(image, output_size, opset):
    pooling = case("_contrib_AdaptiveAvgPooling2D", shape("N", 2, image, False), output_size=output_size)
    assert_engines_agree(pooling, opset)
