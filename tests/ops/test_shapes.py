"""Operators that move elements: errors, inference and the form of the export. tests/cases covers their values."""

import numpy as np
import pytest

from cases import case, given, integers
from support.harness import export, op_types, open_session, results
from symbols.core.dims import Size, Type
from symbols.core.errors import GraphError
from symbols.core.infer import infer
from symbols.core.registry import lookup
from symbols.formats.symbol_json import parse_graph

REFUSED = [
    (case("Reshape", "2,3", shape=(4, -1)), "cannot be reshaped"),
    (case("Reshape", "2,3", shape=(5,)), "cannot be reshaped"),
    (case("Reshape", "2,3", shape=(-1, -1)), "more than one -1"),
    (case("Reshape", "2,3", shape=(0, -3)), "needs more than the input's 2 axes"),
    (case("Reshape", "2,3", shape=(0, -4, 2, -1)), "cannot be split"),
    (case("Reshape", "2,3", shape=(-4, 0, -1, 0)), "cannot split"),
    (case("Reshape", "2,3", shape=(-7,)), "neither a size nor a special code"),
    (case("squeeze", "2,3", axis=1), "is expected"),
    (case("transpose", "2,3", axes=(0, 0)), "twice"),
    (case("depth_to_space", "1,6,2,2", block_size=2), "cannot be split"),
    (case("broadcast_to", "2,3", shape=(2, 4)), "cannot be broadcast"),
    (case("_npi_broadcast_to", "2,3", shape=(3,)), "cannot be broadcast"),
    (case("slice", "2,3", begin=(0,), end=(1,), step=(0,)), "step cannot be 0"),
    (case("slice_axis", "2,3", axis=1, begin=0, end=4), "at least 4"),
    (case("Crop", "1,1,3,3", h_w=(2, 2), offset=(2, 0)), "at least 4"),
    (case("SliceChannel", "2,3", num_outputs=2), "equal parts"),
    (case("_split_v2", "2,3", indices=(0, 4)), "too small"),
    (case("_split_v2", "2,3", indices=(1, 2)), "ascend from 0"),
    (case("take", "2,3", given([2]), mode="raise"), "index 2 is out of range"),
    (case("gather_nd", "2,3", given([[0], [-4]])), "index -4 is out of range"),
    (case("gather_nd", "2", given([[0], [0]])), "one for each axis"),
    (case("batch_take", "2,3,4", "2,3"), "must be a matrix"),
    (case("topk", "2,3", k=4), "only 3 elements"),
    (case("_arange", start=0, stop="inf"), "finite"),
    (case("_zeros", shape=(0, 3)), "only partly known"),
    (case("Pad", "1,1,2,2", mode="reflect", pad_width=(0, 0, 0, 0, 2, 0, 0, 0)), "too short"),
]


@pytest.mark.parametrize(("bad", "cause"), REFUSED, ids=[repr(bad) for bad, _ in REFUSED])
def test_bad_settings_are_refused_with_their_cause(bad, cause):
    with pytest.raises(GraphError, match=cause):
        results(bad, "eager")


def inferred_inputs(graph_case, *shapes):
    given_types = {name: Type(shape) for name, shape in zip(graph_case.variables(), shapes, strict=True)}
    infer(parse_graph(graph_case.json()), given_types)
    return [each.shape for each in given_types.values()]


def test_the_size_of_a_packed_rnn_weight_is_shared_between_two_directions():
    packed = case("_rnn_param_concat", *(case("Reshape", "1", shape=(-1,)) for _ in range(3)), dim=0)
    shapes = inferred_inputs(case("elemwise_add", packed, "1"), (4, Size()), (4, Size()), (4, 2), (32,))
    assert shapes[:2] == [(4, 3), (4, 3)]


def test_concat_infers_the_size_of_one_input_from_the_result():
    graph = case("elemwise_add", case("Concat", "1", "1"), "1")
    assert inferred_inputs(graph, None, (2, 3), (2, 8))[0] == (2, 5)


def test_reshape_infers_a_size_when_the_batch_axis_is_dynamic():
    batch = Size("N")
    assert inferred_inputs(case("Reshape", "1", shape=(0, 3, 4)), (batch, Size(), 2)) == [(batch, 6, 2)]


@pytest.mark.parametrize(
    "large",
    [
        case("zeros_like", "1000,1000"),
        case("_ones", shape=(1000, 1000)),
        case("_eye", N=1000),
        case("_arange", start=10**6),
        case("_contrib_index_array", "1000,1000"),
        case("one_hot", integers("2", 0, 9), depth=10**6),
        case("_slice_assign_scalar", "1000,1000", begin=(1, 1), end=(None, None)),
    ],
    ids=repr,
)
def test_a_large_result_is_not_stored_in_the_file(large, tmp_path):
    assert export(large, tmp_path / "model.onnx").ByteSize() < 100_000


@pytest.mark.parametrize("codes", [(0, -1), (-3, 0), (0, 0, -4, 2, -1), (-1, 0, 0)])
def test_a_plain_reshape_reads_no_shape_at_run_time(codes, tmp_path):
    model = export(case("Reshape", "N,T,4", shape=codes), tmp_path / "model.onnx", dynamic=True)
    assert set(op_types(model)) <= {"Reshape", "Identity"}


def test_squeeze_without_axes_removes_a_dynamic_axis_of_size_one(tmp_path):
    session = open_session(export(case("squeeze", "N,1,3"), tmp_path / "model.onnx", dynamic=True))
    assert session.run(None, {"x0": np.zeros((1, 1, 3), "float32")})[0].shape == (3,)


@pytest.mark.parametrize(
    ("name", "attributes", "shapes", "limits"),
    [
        ("Embedding", {"input_dim": 7, "output_dim": 2}, [(3,), (7, 2)], {"data": 7}),
        ("take", {"axis": -1}, [(3, 5), (2,)], {"indices": 5}),
        ("pick", {"axis": 0}, [(3, 5), (5,)], {"index": 3}),
        ("gather_nd", {}, [(6, 5, 2), (2, 9)], {"indices": 5}),
        ("_unravel_index", {"shape": (2, 3)}, [(4,)], {"data": 6}),
    ],
)
def test_index_limits(name, attributes, shapes, limits):
    assert lookup(name)(**attributes).index_limits(*map(Type, shapes)) == limits
