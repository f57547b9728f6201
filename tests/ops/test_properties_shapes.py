"""Reshape codes, slicing and padding with random settings: inference, the engine and onnxruntime must agree."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cases import SIZES, case, integers
from mx2onnx.ir.opsets import OPSETS
from support.harness import assert_engines_agree

pytestmark = pytest.mark.slow

quick = settings(max_examples=40, derandomize=True, database=None, deadline=None)
opsets = st.sampled_from(OPSETS)
shapes = st.lists(st.sampled_from(["1", "2", "4", "N", "C", "T"]), min_size=1, max_size=4)
bounds = st.none() | st.integers(-8, 8)

CODES = {
    "Reshape": {"keep": 0, "rest": -2, "merge": -3, "split": -4},
    "_npx_reshape": {"keep": -2, "drop": -3, "rest": -4, "merge": -5, "split": -6},
}


def sizes(axis):
    return SIZES.get(axis) or [int(axis)]


@st.composite
def reshape_codes(draw, shape, known):
    """Codes that account for every axis of `shape`, from the left."""
    codes, left, has_inferred = [], list(shape), False
    while left:
        moves = [([known["keep"]], 1), ([known["rest"]], len(left))]
        moves += [([known["merge"]], 2)] * (len(left) > 1) + [([-1], 1)] * (not has_inferred)
        if all(size % 2 == 0 for size in sizes(left[0])):
            moves += [([known["split"], 2, -1], 1), ([known["split"], -1, 2], 1)]
        if left[0].isdigit():
            moves.append(([known.get("drop", 1) if left[0] == "1" else int(left[0])], 1))
        move, count = draw(st.sampled_from(moves))
        codes, left, has_inferred = codes + move, left[count:], has_inferred or move == [-1]
    return tuple(codes)


@st.composite
def windows(draw, rank):
    count = draw(st.integers(1, rank))
    begin, end = (draw(st.tuples(*[bounds] * count)) for _ in range(2))
    step = draw(st.just(()) | st.tuples(*[st.sampled_from([None, 1, 2, -1, -3])] * count))
    return {"begin": begin, "end": end, "step": step}


@quick
@given(st.sampled_from(list(CODES)), shapes, st.booleans(), opsets, st.data())
def test_reshape_codes(op, shape, reverse, opset, data):
    direction = -1 if reverse else 1
    codes = data.draw(reshape_codes(shape[::direction], CODES[op]))[::direction]
    attribute = "shape" if op == "Reshape" else "newshape"
    assert_engines_agree(case(op, ",".join(shape), reverse=reverse, **{attribute: codes}), opset)


@quick
@given(st.sampled_from(["slice", "_slice_assign_scalar"]), shapes, opsets, st.data())
def test_strided_windows(op, shape, opset, data):
    assert_engines_agree(case(op, ",".join(shape), numpy_mode=True, **data.draw(windows(len(shape)))), opset)


@quick
@given(shapes, opsets, st.data())
def test_slice_axis(shape, opset, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    least = min(sizes(shape[axis]))
    begin = data.draw(st.integers(0, least - 1))
    end = data.draw(st.integers(begin + 1, least))
    from_the_end = (begin - least, end - least or None)
    begin, end = data.draw(st.sampled_from([(begin, end), (begin, from_the_end[1]), from_the_end]))
    assert_engines_agree(case("slice_axis", ",".join(shape), axis=axis, begin=begin, end=end), opset)


@quick
@given(
    st.sampled_from(["constant", "edge", "reflect", "symmetric", "maximum", "minimum"]),
    shapes,
    st.sampled_from(["float32", "float64", "int32"]),
    opsets,
    st.data(),
)
def test_padding(mode, shape, dtype, opset, data):
    widths = data.draw(st.tuples(*[st.tuples(st.integers(0, 5), st.integers(0, 2))] * len(shape)))
    source = integers(",".join(shape), -50, 50, dtype)
    assert_engines_agree(case("_npi_pad", source, pad_width=widths, mode=mode, constant_value=1.5), opset)
