"""Reductions and broadcasting with random shapes and attributes: inference, the engine and onnxruntime must agree."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cases import case, integers, uniform
from mx2onnx.ir.opsets import OPSETS
from support.harness import assert_engines_agree

pytestmark = pytest.mark.slow

quick = settings(max_examples=40, derandomize=True, database=None, deadline=None)
opsets = st.sampled_from(OPSETS)
dtypes = st.sampled_from(["float32", "float64", "int32", "int64"])


def shapes(min_rank):
    """Lists of axes, including dynamic axes and axes of size 1."""
    return st.lists(st.sampled_from(["1", "2", "3", "N", "M"]), min_size=min_rank, max_size=4)


def small_numbers(shape, dtype):
    """Whole numbers, so that ties and zeros occur."""
    return integers(",".join(shape), -2, 3, dtype)


@st.composite
def axis_tuples(draw, rank):
    chosen = draw(st.permutations(range(rank)))[: draw(st.integers(0, rank))]
    return draw(st.sampled_from([tuple(axis - rank * draw(st.booleans()) for axis in chosen)] * 4 + [None]))


@st.composite
def broadcastable(draw, count):
    """Shapes that broadcast: each is a suffix of one shape, with some axes set to 1."""
    full = draw(shapes(1))
    tails = [full[draw(st.integers(0, len(full) - 1)) :] for _ in range(count)]
    return [[draw(st.sampled_from([axis, axis, "1"])) for axis in tail] for tail in tails]


@quick
@given(st.sampled_from(["sum", "mean", "prod", "nansum", "max", "min"]), shapes(1), dtypes, opsets, st.data())
def test_reductions(name, shape, dtype, opset, data):
    axis, keepdims, exclude = data.draw(st.tuples(axis_tuples(len(shape)), st.booleans(), st.booleans()))
    assert_engines_agree(case(name, small_numbers(shape, dtype), axis=axis, keepdims=keepdims, exclude=exclude), opset)


@quick
@given(st.sampled_from(["_np_sum", "_npi_mean", "_np_max", "_np_any", "_npi_std"]), shapes(0), opsets, st.data())
def test_numpy_reductions(name, shape, opset, data):
    axis, keepdims = data.draw(st.tuples(axis_tuples(len(shape)), st.booleans()))
    assert_engines_agree(case(name, small_numbers(shape, "float32"), axis=axis, keepdims=keepdims), opset)


@quick
@given(st.sampled_from(["argmax", "argmin", "_npi_argmax", "_npi_argmin"]), shapes(1), dtypes, opsets, st.data())
def test_searches(name, shape, dtype, opset, data):
    axis, keepdims = data.draw(st.tuples(st.none() | st.integers(-len(shape), len(shape) - 1), st.booleans()))
    assert_engines_agree(case(name, small_numbers(shape, dtype), axis=axis, keepdims=keepdims), opset)


@quick
@given(st.sampled_from(["sub", "mod", "maximum", "lesser_equal", "logical_xor"]), broadcastable(2), dtypes, opsets)
def test_broadcasting(function, operands, dtype, opset):
    assert_engines_agree(case(f"broadcast_{function}", *(small_numbers(each, dtype) for each in operands)), opset)


@quick
@given(st.sampled_from(["add", "multiply", "true_divide", "mod"]), broadcastable(2), dtypes, dtypes, opsets)
def test_broadcasting_of_mixed_types(function, operands, left, right, opset):
    lhs, rhs = small_numbers(operands[0], left), uniform(",".join(operands[1]), 1, 4, right)
    assert_engines_agree(case(f"_npi_{function}", lhs, rhs), opset)


@quick
@given(broadcastable(3), dtypes, opsets)
def test_broadcasting_in_where(operands, dtype, opset):
    assert_engines_agree(case("_npi_where", *(small_numbers(each, dtype) for each in operands)), opset)
