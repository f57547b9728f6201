"""What the table of cases cannot show of the elementwise operators and reductions: refusals, and the graphs written."""

import math

import numpy as np
import pytest

from cases import case, normal
from support.harness import export, op_types, results
from symbols.core.dims import Size, Type
from symbols.core.errors import GraphError, UnsupportedError
from symbols.core.registry import lookup
from symbols.runtime import kernels

BAD = [
    (case("elemwise_add", "2,3", "3"), GraphError, "is expected"),
    (case("elemwise_add", "2", normal("2", "float16")), GraphError, "has element type float16"),
    (case("broadcast_add", "2,3", "2"), GraphError, "cannot be broadcast"),
    (case("where", "3", "2,3", "2,3"), GraphError, "is expected"),
    (case("clip", "2", a_min="nan", a_max=1), GraphError, "must be numbers"),
    (case("amp_multicast", "2", num_outputs=2), GraphError, "num_outputs is 2, but there are 1"),
    (case("sum", "2,3", axis=2), GraphError, "out of range"),
    (case("sum", "2,3", axis=(1, -1)), GraphError, "twice"),
    (case("_np_max", "2,0", axis=1), GraphError, "of an empty axis"),
    (case("_np_sum", "2", initial=1), UnsupportedError, "initial"),
    (case("_npi_norm", "2,2", ord=3), GraphError, "no norm of order"),
    (case("_npi_norm", "2,2", axis=(0, 1), flag=2), UnsupportedError, "spectral and nuclear"),
]


@pytest.mark.parametrize("engine", ["eager", "fixed"])
@pytest.mark.parametrize(("bad", "error", "cause"), BAD, ids=[str(row[0]) for row in BAD])
def test_refusals_name_their_cause(bad, error, cause, engine):
    with pytest.raises(error, match=cause):
        results(bad, engine)


@pytest.mark.parametrize(
    ("graph", "written"),
    [
        (case("relu", case("BlockGrad", case("Cast", "N,3", dtype="float32"))), ["Relu"]),
        (case("where", case("_greater_scalar", "N,3", scalar=0), "N,3", "N,3"), ["Greater", "Where"]),
        (case("mean", "N,3,T", axis=-1, keepdims=True), ["ReduceMean"]),
        (case("_contrib_div_sqrt_dim", "N,4"), ["Div"]),
    ],
    ids=str,
)
def test_no_stray_nodes(graph, written, tmp_path):
    assert op_types(export(graph, tmp_path / "model.onnx", dynamic=True)) == written


def test_equal_shapes_are_tied_both_ways():
    lhs, rhs = Type((Size(), 3)), Type((2, Size()))
    lookup("elemwise_add")().result_types(lhs, rhs)
    assert lhs.shape == rhs.shape == (2, 3)


def test_erf_is_right_to_the_last_bits():
    x = np.linspace(-6, 6, 4001, dtype=np.float32)
    np.testing.assert_allclose(kernels.unary.erf(x), [math.erf(each) for each in x], rtol=2e-7)
