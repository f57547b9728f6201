"""Input shapes that nobody gave."""

import numpy as np
import pytest

import symbols as mx
from mx2onnx import ShapeError, export_model
from support.networks import cnn, interface, weights_for

X = mx.sym.var("data")


def conv(x):
    return mx.sym.Convolution(x, kernel=(3, 3), num_filter=2, name="conv")


def dense(x, **settings):
    return mx.sym.FullyConnected(x, num_hidden=2, name="fc", **settings)


def guessed(tmp_path, symbol, weights, **keywords):
    return interface(export_model(symbol, weights, onnx_file_path=tmp_path / "model.onnx", verify=True, **keywords))


@pytest.mark.parametrize(
    ("symbol", "shape", "expected"),
    [
        (conv(X), (1, 3, 9, 9), ["N", 3, "H", "W"]),
        (conv(mx.sym.BatchNorm(X)), (1, 3, 9, 9), ["N", 3, "H", "W"]),
        (conv((X - 127.5) / 128), (1, 3, 9, 9), ["N", 3, "H", "W"]),
        (conv(mx.sym.transpose(X, (0, 3, 1, 2))), (1, 9, 9, 3), ["N", "H", "W", 3]),
        (conv(mx.sym.broadcast_sub(X, mx.sym.var("mean", shape=(1, 3, 1, 1)))), (1, 3, 9, 9), ["N", 3, "H", "W"]),
        (
            conv(mx.sym.broadcast_mul(X, mx.sym.var("scale", shape=(1, 1, 1, 3))).transpose((0, 3, 1, 2))),
            (1, 9, 9, 3),
            ["N", "H", "W", 3],
        ),
        (conv(mx.sym.split(X, num_outputs=5)[2]), (1, 15, 9, 9), ["N", 15, "H", "W"]),
        (dense(X), (1, 1, 4, 5), ["N", 20]),
        (  # as a forecaster scales its samples
            mx.sym.broadcast_mul(dense(X).expand_dims(0).repeat(3, axis=0), X.mean(axis=1, keepdims=True)),
            (1, 6),
            ["N", 6],
        ),
        (dense(conv(X)), (1, 3, 37, 37), ["N", 3, 37, 37]),
        (cnn(size=None)[0], (1, 3, 28, 28), ["N", 3, 28, 28]),  # 29 fits too, and is not customary
        (cnn(size=None)[0], (1, 3, 41, 41), ["N", 3, "H", "W"]),  # 40 fits too, and neither is
        (dense(mx.sym.Embedding(X, input_dim=9, output_dim=4)), (1, 6), ["N", 6]),
    ],
)
def test_shape_is_worked_out(tmp_path, symbol, shape, expected):
    assert guessed(tmp_path, symbol, weights_for(symbol, data=shape)) == {"data": expected}


def test_sizes_that_must_be_equal_get_one_name(tmp_path):
    symbol = dense(X) + mx.sym.var("state")
    assert guessed(tmp_path, symbol, weights_for(dense(X), data=(1, 4))) == {"data": ["N", 4], "state": ["N", 2]}


@pytest.mark.parametrize(("dynamic", "expected"), [(False, [16, 3, 9, 9]), (True, ["N", 3, "H", "W"])])
def test_shape_that_the_variable_declares(tmp_path, dynamic, expected):
    symbol = conv(mx.sym.var("data", shape=(16, 3, 9, 9)))
    assert guessed(tmp_path, symbol, weights_for(symbol, data=(16, 3, 9, 9)), dynamic=dynamic) == {"data": expected}


def test_input_that_the_dynamic_shapes_leave_out_keeps_its_own(tmp_path):
    shapes = {"in_shapes": [(2, 3), (3, 5)], "dynamic_input_shapes": {"data": ("N", 3)}}
    symbol = mx.sym.dot(X, mx.sym.var("other"))
    assert guessed(tmp_path, symbol, {}, dynamic=True, **shapes) == {"data": ["N", 3], "other": [3, 5]}


def test_axis_that_cannot_vary_gets_a_warning(tmp_path, caplog):
    assert guessed(tmp_path, X + mx.sym.ones((2, 3)), {}, in_shapes=[("N", 3)]) == {"data": [2, 3]}
    assert "axis 0 of 'data' cannot vary" in caplog.text


def test_shape_that_cannot_be_known(tmp_path):
    with pytest.raises(ShapeError, match=r"fixes the shape of 'data'.*--input data=N,\.\.\."):
        guessed(tmp_path, mx.sym.relu(X), {})
    oblong = dense(conv(X))
    with pytest.raises(ShapeError, match=r"(?s)--input data=N,3,H,W.*node 'fc'"):
        guessed(tmp_path, oblong, weights_for(oblong, data=(1, 3, 9, 5)))


def test_wrong_weight_is_named_although_the_shape_is_unknown(tmp_path):
    symbol = conv(mx.sym.BatchNorm(X, name="bn"))
    weights = weights_for(symbol, data=(1, 3, 9, 9)) | {"conv_bias": np.ones(7, np.float32)}
    with pytest.raises(ShapeError, match=r"'conv_bias' has shape \(7,\)"):
        guessed(tmp_path, symbol, weights)
