"""Forms that onnxruntime's optimiser, its older versions or a strict reading of ONNX would get wrong."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import symbols as mx
from cases import case, normal
from mx2onnx import export_model
from support.harness import assert_close, assert_engines_agree, export, op_types, open_session
from support.networks import noise, weights_for

X = mx.sym.var("data")


@pytest.fixture
def check(tmp_path):
    """Export a symbol, compare onnxruntime's optimised result with the reference engine's, and return the model."""

    def call(symbol, data, weights=(), **options):
        weights = dict(weights)
        path = export_model(symbol, weights, [data.shape], data.dtype, tmp_path / "model.onnx", **options)
        arrays = {name: mx.nd.array(x, dtype=x.dtype) for name, x in {"data": data, **weights}.items()}
        model = onnx.load(path)
        for got, want in zip(open_session(model).run(None, {"data": data}), symbol.eval(**arrays), strict=True):
            assert_close(got, want.asnumpy())
        return model

    return call


def spelt_out_norm(x, exponent=2, centred=True, centre_axis=-1, axis=-1):
    if centred:
        x = mx.sym.broadcast_sub(x, mx.sym.mean(x, axis=centre_axis, keepdims=True))
    spread = mx.sym.broadcast_add(mx.sym.mean(x**exponent, axis=axis, keepdims=True), mx.sym.var("eps"))
    scaled = mx.sym.broadcast_mul(mx.sym.broadcast_div(x, mx.sym.sqrt(spread)), mx.sym.var("gamma"))
    return mx.sym.broadcast_add(scaled, mx.sym.var("beta"))


def norm_weights(dtype="float32", eps=1, gamma=8, beta=8):
    sizes = {"eps": eps, "gamma": gamma, "beta": beta}
    return {name: np.linspace(0.5, 2, size, dtype=dtype) for name, size in sizes.items()}


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize(
    ("formula", "weights"),
    [
        ({"exponent": 4}, {}),
        ({"centre_axis": 1}, {}),
        ({"axis": 1}, {}),
        ({"axis": 1, "centre_axis": 1}, {}),
        ({}, {"gamma": 1}),
        ({}, {"gamma": 1, "beta": 1}),
        ({}, {"beta": 1}),
        ({}, {"eps": 8}),
        ({}, {"dtype": "float64"}),
    ],
)
def test_formulas_that_resemble_a_layer_norm_are_not_fused(check, formula, weights, centred):
    data = noise(2, 8, 8).astype(weights.get("dtype", "float32"))
    check(spelt_out_norm(X + mx.sym.tanh(X), centred=centred, **formula), data, norm_weights(**weights))


@pytest.mark.parametrize("opset", [17, 18])
@pytest.mark.parametrize("centred", [True, False])
def test_a_true_layer_norm_keeps_the_form_that_is_fused(check, opset, centred):
    model = check(spelt_out_norm(X, centred=centred), noise(2, 3, 8), norm_weights(), opset_version=opset)
    assert "Div" in op_types(model)


@pytest.mark.parametrize("pool_type", ["max", "avg"])
def test_padding_before_a_pooling_is_not_plain_zero(check, pool_type):
    padded = mx.sym.pad(X, mode="constant", pad_width=(0, 0, 0, 0, 1, 1, 1, 1))
    pooled = mx.sym.Pooling(padded, kernel=(3, 3), pad=(1, 1), pool_type=pool_type, count_include_pad=False)
    graph = check(pooled, -np.abs(noise(1, 2, 4, 4))).graph
    (fill,) = (onnx.numpy_helper.to_array(x) for x in graph.initializer if x.name == graph.node[0].input[2])
    assert fill == 0 and np.signbit(fill)


def test_batch_norm_after_a_product_with_three_axes_is_not_fused(check):
    symbol = mx.sym.BatchNorm(mx.sym.FullyConnected(X, num_hidden=8, flatten=False, no_bias=True), fix_gamma=False)
    check(symbol, noise(2, 8, 8), weights_for(symbol, data=(2, 8, 8)))


def test_layer_norm_centres_a_short_axis_first(check):
    model = check(mx.sym.LayerNorm(X, mx.sym.ones(2), mx.sym.zeros(2)), np.float32([[1, 1.01], [-3, -3.02]]))
    assert op_types(model) == ["ReduceMean", "Sub", "LayerNormalization"]


def test_layer_norm_of_float64_is_computed_in_float64(tmp_path):
    layer = case("LayerNorm", *(normal(axes, "float64") for axes in ("N,20", "20", "20")))
    assert "LayerNormalization" not in op_types(export(layer, tmp_path / "model.onnx"))
    assert_engines_agree(layer)


@pytest.mark.parametrize("length", [0, 3])
@pytest.mark.parametrize("dynamic", [True, False])
def test_top_k_is_never_given_a_k_of_zero(check, length, dynamic):
    data = noise(2, length)
    model = check(mx.sym.sort(X), data, dynamic=dynamic, dynamic_input_shapes=[(2, "T")] if dynamic else None)
    (node,) = (node for node in model.graph.node if node.op_type == "TopK")
    assert ReferenceEvaluator(model).run([node.input[1]], {"data": data})[0] == max(length, 1)


@pytest.mark.parametrize("start", [0, 9])
def test_while_loop_of_zero_steps_is_defined(check, start):
    stacks, _ = mx.sym.contrib.while_loop(lambda x: mx.sym.sum(x) < 5, lambda x: ([x], [x + 1]), [X], max_iterations=4)
    data = np.full((1, 2), start, "float32")
    model = check(stacks[0], data)
    if start:
        np.testing.assert_array_equal(ReferenceEvaluator(model).run(None, {"data": data})[0], np.zeros((4, 1, 2)))
