"""Each rewrite, by the graph that it leaves and by its numbers."""

import numpy as np
import onnx
import pytest

import symbols as mx
from mx2onnx import export_model
from mx2onnx.ir import save
from support.harness import op_types, open_session
from support.networks import noise, weights_for

X = mx.sym.var("data")


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.setattr(save, "_CHUNK_BYTES", 50)  # so that these weights too are written in parts

    def call(symbol, shape, **changed):
        weights = weights_for(symbol, data=shape) | changed
        return onnx.load(export_model(symbol, weights, [shape], onnx_file_path=tmp_path / "model.onnx", verify=True))

    return call


def conv(x, **settings):
    return mx.sym.Convolution(x, kernel=(3, 3), num_filter=4, **settings)


@pytest.mark.parametrize("fix_gamma", [False, True])
@pytest.mark.parametrize(
    ("layer", "shape", "left"),
    [
        (conv(X), (2, 4, 5, 5), "Conv"),
        (conv(X, no_bias=True, num_group=2), (2, 4, 5, 5), "Conv"),
        (mx.sym.Dropout(conv(X)), (2, 4, 5, 5), "Conv"),
        (mx.sym.Deconvolution(X, kernel=(2, 2), num_filter=6, num_group=2), (2, 4, 3, 3), "ConvTranspose"),
        (mx.sym.FullyConnected(X, num_hidden=3), (2, 5), "Gemm"),
    ],
)
def test_batch_norm_is_folded(export, layer, shape, left, fix_gamma):
    model = export(mx.sym.BatchNorm(layer, fix_gamma=fix_gamma), shape)
    assert (op_types(model), len(model.graph.initializer)) == ([left], 2)


def test_batch_norm_is_folded_after_a_channels_last_convolution(export):
    model = export(mx.sym.BatchNorm(conv(X, layout="NHWC"), axis=-1, fix_gamma=False), (2, 5, 6, 3))
    assert op_types(model) == ["Transpose", "Conv", "Transpose"]


def test_batch_norm_stays_where_the_result_or_the_weight_has_another_use(export):
    layer, tied = conv(X), mx.sym.var("tied")
    for symbol in (mx.sym.BatchNorm(layer) + layer, mx.sym.BatchNorm(conv(X, weight=tied)) + conv(-X, weight=tied)):
        assert "BatchNormalization" in op_types(export(symbol, (1, 4, 5, 5)))


def test_constants_are_folded(export):
    weight = mx.sym.var("w", shape=(4, 3))
    assert op_types(export(mx.sym.dot(X, mx.sym.transpose(weight * 2 + mx.sym.ones((4, 3)))), (2, 3))) == ["MatMul"]


def test_folding_does_not_blow_the_file_up(export):
    large = mx.sym.broadcast_to(mx.sym.var("row", shape=(1, 500)), (500, 500)) + mx.sym.ones((500, 500))
    assert export(X * large, (500, 500)).ByteSize() < 10_000


def test_identities_dropout_and_dead_nodes_are_dropped(export):
    x = mx.sym.Cast(mx.sym.BlockGrad(mx.sym.Dropout(mx.sym.identity(X))), dtype="float32")
    mean, _ = mx.sym.moments(mx.sym.reshape(x, (0, 3)), axes=(1,), keepdims=True)
    assert op_types(export(mean, (2, 3))) == ["ReduceMean"]


def test_equal_weights_are_stored_once(export):
    symbol = X
    for name in "abc":
        symbol = mx.sym.FullyConnected(symbol, num_hidden=20, no_bias=True, name=name)
    same = noise(20, 20)
    nearly = np.where(same == same[-1, -1], 0, same)
    model = export(symbol, (1, 20), a_weight=same, b_weight=same.copy(), c_weight=nearly)
    assert [each.name for each in model.graph.initializer] == ["a_weight", "c_weight"]


@pytest.mark.parametrize("opset", [12, 17, 21])
@pytest.mark.parametrize("is_stored", [True, False])
def test_quantised_weights_are_unsigned(tmp_path, opset, is_stored):
    """The form is tested as well as the result, since uint8 by int8 is right on a processor with VNNI."""
    limits = {"min_data": 0, "max_data": 255.5, "min_weight": -127.5, "max_weight": 127.5}
    ends = {name: mx.sym.full((1,), limit) for name, limit in limits.items()}
    layer = mx.sym.contrib.quantized_fully_connected(X, mx.sym.var("w"), **ends, num_hidden=2, no_bias=True)
    inputs = {"data": np.full((1, 8), 255, "uint8"), "w": np.array([[127] * 8, [-128] * 8], "int8")}
    weights = {"w": inputs.pop("w")} if is_stored else {}
    shapes, dtypes = [x.shape for x in inputs.values()], [x.dtype for x in inputs.values()]
    path = export_model(
        layer[0], weights, shapes, dtypes, tmp_path / "model.onnx", opset_version=opset, run_shape_inference=True
    )
    model = onnx.load(path)
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    zero_points = [stored[node.input[2]] for node in model.graph.node if node.op_type == "DequantizeLinear"]
    assert [(each.dtype, each) for each in zero_points] == [("uint8", 0), ("uint8", 128)]
    assert open_session(model).run(None, inputs)[0].tolist() == [[255 * 127 * 8, 255 * -128 * 8]]
