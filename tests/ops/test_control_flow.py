"""Loops and branches: inference through them, the form of their export, and bad input."""

from dataclasses import replace

import numpy as np
import pytest

from cases import case, given, weight
from cases.control_flow import CELL, DOUBLED, cond, doubling, foreach, h, scaled, w, x, y
from support.harness import export, op_types, results
from symbols.core.dims import Size, Type
from symbols.core.errors import GraphError, UnsupportedError
from symbols.formats.symbol_json import parse_graph

SCAN = foreach({x: "T,N,3"}, {h: "N,3"}, {w: weight("3,3")}, [], [CELL])


def operator_of(loop):
    return parse_graph(loop.json()).heads[0].node.op


def test_inference_fills_in_a_state_and_a_weight_through_the_body():
    batch, state, matrix = Size("N"), Type([Size(), 3]), Type()
    operator_of(SCAN).result_types(Type([5, batch, 3]), state, matrix)
    assert (state.shape, matrix.shape) == ((batch, 3), (3, 3))


def test_only_the_size_that_a_loop_changes_becomes_unknown():
    batch = Size("N")
    _, state = operator_of(doubling(2, [], DOUBLED)).result_types(Type([1]), Type([1]), Type([batch, 2]))
    assert state.shape[0] is batch
    assert isinstance(state.shape[1], Size)


def test_loop_over_an_empty_sequence_returns_the_initial_state():
    op = operator_of(foreach({x: "T,N,3"}, {h: "N,3"}, {w: "3,3"}, [scaled(CELL, 2)], [CELL]))
    stacked, state = op.compute(np.zeros((0, 2, 3)), np.ones((2, 3)), np.ones((3, 3)))
    assert stacked.shape == (0, 2, 3)
    np.testing.assert_array_equal(state, np.ones((2, 3)))


def test_a_weight_is_read_from_outside_the_body(tmp_path):
    model = export(SCAN, tmp_path / "model.onnx", dynamic=True)
    assert op_types(model) == ["Scan"]
    assert len(model.graph.node[0].input) == 2


@pytest.mark.parametrize(("flag", "expected"), [(given([0]), "If"), (weight(given([0])), "Tanh")])
def test_a_constant_condition_leaves_only_its_branch(tmp_path, flag, expected):
    branches = cond({x: "N,3", y: flag}, case("_copy", y), [scaled(x, 2)], [case("tanh", x)])
    assert op_types(export(branches, tmp_path / "model.onnx"))[-1] == expected


def test_branches_of_different_rank_run_but_cannot_be_exported():
    branches = cond({x: "2,3,4", y: given([0])}, case("_copy", y), [scaled(x, 2)], [case("Flatten", x)])
    assert operator_of(branches).compute(*branches.arrays(0).values())[0].shape == (2, 12)
    with pytest.raises(UnsupportedError, match="a rank that varies"):
        results(branches, "fixed")


@pytest.mark.parametrize(
    ("loop", "message"),
    [
        (replace(SCAN, attrs=SCAN.attrs | {"remain_locs": [7]}), "each input of the body once"),
        (replace(SCAN, attrs=SCAN.attrs | {"num_outputs": 2}), "but 2 are expected"),
        (replace(SCAN, attrs=SCAN.attrs | {"num_out_data": 1}), "plus the number of states"),
        (replace(SCAN, inputs=SCAN.inputs[:2]), "too few inputs"),
        (replace(SCAN, subgraphs=()), "expected 1 subgraphs"),
        (foreach({x: "5,2", y: "4,2"}, {}, {}, [scaled(x, 2), scaled(y, 2)], []), "is expected"),
        (foreach({x: "5,2"}, {h: "2,2"}, {}, [scaled(x, 2)], [DOUBLED]), "is expected"),
        (cond({x: "2"}, case("_copy", x), [scaled(x, 2)], [scaled(x, 3)]), "must be a single value"),
    ],
)
@pytest.mark.parametrize("engine", ["eager", "fixed"])
def test_a_malformed_node_is_refused(loop, message, engine):
    with pytest.raises(GraphError, match=message):
        results(loop, engine)
