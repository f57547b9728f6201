"""Verification misses no fault, and raises no false alarm."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import mx2onnx
import symbols as mx
from mx2onnx import GraphError, VerificationError, export_model, verify
from mx2onnx.exporter.inputs.spec import Input
from mx2onnx.exporter.model import ModelOptions, open_model
from mx2onnx.ir.registry import translation_of
from mx2onnx.verification import runtime
from mx2onnx.verification.distance import error
from mx2onnx.verification.feeds import make_feeds
from support.networks import cnn, noise, weights_for
from symbols.core.registry import lookup

SYMBOL, WEIGHTS = cnn()
X = mx.sym.var("data")


@pytest.fixture
def checked(tmp_path):
    """Exports, lets `tamper` change the model, and verifies."""

    def call(symbol, weights, shapes=None, tamper=None, **keywords):
        path = export_model(symbol, weights, shapes, onnx_file_path=tmp_path / "model.onnx")
        if tamper:
            tamper((model := onnx.load(path)).graph)
            onnx.save(model, path)
        return verify(symbol, weights, path, **keywords)

    return call


def scale_weight(node_name, position):
    def tamper(graph):
        name = next(node for node in graph.node if node.output[0] == node_name).input[position]
        tensor = next(each for each in graph.initializer if each.name == name)
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * np.float32(1.05), name))

    return tamper


def test_dynamic_model_is_checked_at_two_sizes(checked):
    report = checked(SYMBOL, WEIGHTS)
    assert report and report.max_error < 1e-4 and report.tensors_compared == 12 and "verified" in str(report)
    assert report.input_shapes == [{"data": (1, 3, 28, 28)}, {"data": (2, 3, 28, 28)}]


def test_own_inputs(checked):
    assert checked(SYMBOL, WEIGHTS, inputs=[noise(5, 3, 28, 28)]).input_shapes == [{"data": (5, 3, 28, 28)}]
    assert checked(SYMBOL, WEIGHTS, inputs={"data": noise(5, 3, 28, 28), "softmax_label": noise(5)})
    with pytest.raises(GraphError, match="'dta' is not an input"):
        checked(SYMBOL, WEIGHTS, inputs={"dta": noise(5, 3, 28, 28)})
    with pytest.raises(GraphError, match=r"has shape \(5, 1, 28, 28\)"):
        checked(SYMBOL, WEIGHTS, inputs={"data": noise(5, 1, 28, 28)})


def test_wrong_translation_is_named_and_nothing_is_written(tmp_path, own_tables):
    mx2onnx.register("Activation")(lambda g, op, data: g.LeakyRelu(data, alpha=0.01))
    with pytest.raises(VerificationError, match=r"node 'relu' \(Activation\) is the first") as failure:
        export_model(SYMBOL, WEIGHTS, onnx_file_path=tmp_path / "model.onnx", verify=True)
    trace = failure.value.report.trace
    assert [each.node for each in trace] == ["relu", "pool", "fc1", "fc2", "softmax"]
    assert trace[2].own_error < 1e-4 < trace[2].total_error and list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("scale", [10, 1e-4], ids=["saturated softmax", "tiny activations"])
@pytest.mark.parametrize(("node", "position"), [("bn", 1), ("fc1", 1), ("fc2", 1), ("fc2", 2)])
def test_weight_off_by_five_percent(checked, scale, node, position):
    report = checked(SYMBOL, weights_for(SYMBOL, scale, data=(1, 3, 28, 28)), tamper=scale_weight(node, position))
    assert not report and report.first_divergence == node
    assert ("'conv'" in report.problem) == (node == "bn")


@pytest.mark.parametrize("weight", ["conv_bias", "bn_beta", "bn_moving_mean"])
def test_small_folded_weight_off_by_five_percent(tmp_path, weight):
    weights = WEIGHTS | {name: WEIGHTS[name] * 1e-4 for name in ("conv_bias", "bn_beta", "bn_moving_mean")}
    path = export_model(SYMBOL, weights | {weight: weights[weight] * 1.05}, onnx_file_path=tmp_path / "model.onnx")
    assert verify(SYMBOL, weights, path).first_divergence == "bn"


def test_wrong_weight_in_a_branch_that_is_not_taken(tmp_path):
    weight = mx.sym.var("w")
    symbol = mx.sym.contrib.cond(mx.sym.sum(X) > 100, lambda: mx.sym.dot(X, -weight), lambda: X * 2)
    path = export_model(symbol, {"w": noise(3, 3) * 1.05}, [(2, 3)], onnx_file_path=tmp_path / "model.onnx")
    assert "is off by" in verify(symbol, {"w": noise(3, 3)}, path).problem


def test_file_that_ends_early_is_not_taken_for_the_whole(tmp_path):
    symbol = mx.sym.relu(mx.sym.floor(X, name="early"), name="late")
    path = export_model(symbol, {}, [(4, 4)], onnx_file_path=tmp_path / "model.onnx", outputs=["early"])
    report = verify(symbol, {}, path)
    assert report.first_divergence == "late" and "--output" in report.notes[-1]
    assert verify(symbol, {}, path, outputs=["early"])


def test_external_data_that_is_missing(tmp_path):
    path = export_model(SYMBOL, WEIGHTS, onnx_file_path=tmp_path / "model.onnx", large_model=True)
    (tmp_path / "model.onnx.data").unlink()
    with pytest.raises(mx2onnx.FileError, match=r"'model\.onnx\.data', which is missing"):
        verify(SYMBOL, WEIGHTS, path)


def test_size_baked_into_a_dynamic_model(tmp_path, own_tables):
    mx2onnx.register("Flatten")(lambda g, op, data: g.Reshape(data, [-1, 6]) * g.Gather(g.Reshape(data, [6]), 0) / data)
    with pytest.raises(VerificationError, match="onnxruntime refuses"):
        export_model(mx.sym.flatten(X), {}, [("N", 6)], onnx_file_path=tmp_path / "model.onnx", verify=True)


def test_repeated_and_bare_outputs_are_checked_too(checked):
    def tamper(graph):
        graph.node[-1].op_type = "Neg"

    for second in (X, act := mx.sym.relu(X)):
        assert not checked(mx.sym.Group([act, second]), {}, [(2, 3)], tamper)
        assert not checked(mx.sym.Group([mx.sym.argmax(X, axis=1), act, second]), {}, [(2, 3)], tamper)


def test_ties_that_rounding_flips_are_no_fault(checked):
    scores = mx.sym.broadcast_div(mx.sym.broadcast_mul(mx.sym.exp(X), mx.sym.tanh(X)), mx.sym.exp(X)) / mx.sym.tanh(X)
    report = checked(mx.sym.argsort(scores, axis=1), {}, [(8, 50)])
    assert report and report.max_error > 0.01 and "near tie" in report.notes[0]


def test_rounding_that_grows_through_a_deep_network_is_no_fault(checked):
    symbol = X
    for _ in range(40):
        symbol = mx.sym.sin(symbol * 5)
    report = checked(symbol, {}, [(8, 50)])
    assert report and report.max_error > 0.01 and "grows" in report.notes[0]


def test_chaotic_recurrence_is_no_fault_and_a_wrong_one_is(checked, own_tables):
    symbol = mx.sym.RNN(X, state=mx.sym.zeros((1, 2, 32)), state_size=32, num_layers=1, mode="rnn_tanh")
    arguments = symbol, weights_for(symbol, 1.5, data=(200, 2, 8)), [(200, 2, 8)]
    assert checked(*arguments)
    right = translation_of(lookup("RNN"))
    mx2onnx.register("RNN")(lambda g, op, data, *rest: right(g, op, data * 1.05, *rest))
    assert not checked(*arguments)


def test_ties_that_only_float16_has_are_no_fault(checked):
    assert checked(mx.sym.argmax(mx.sym.sigmoid(mx.sym.Cast(X, dtype="float16") * 9) * 3, axis=1), {}, [(4, 64)])


def test_sum_that_cancels_is_no_fault(checked):
    half = noise(4, 500)
    samples = np.hstack([half * 1e4, half[:, ::-1] * -1e4]) + 0.3
    assert checked(mx.sym.sum(X, axis=1), {}, [samples.shape], inputs=[samples])


def test_positions_that_a_resize_rounds_are_no_fault_and_a_shift_is(checked):
    def shift(graph):
        next(x for x in graph.node[-1].attribute if x.name == "coordinate_transformation_mode").s = b"asymmetric"

    arguments = mx.sym.contrib.BilinearResize2D(X, height=3, width=1999), {}, [(1, 1, "H", "W")]
    assert checked(*arguments, in_shapes=[(1, 1, 3, 1777)])
    assert not checked(*arguments, shift, in_shapes=[(1, 1, 3, 1777)])


def test_graph_that_samples_says_so_and_the_rest_is_checked(checked):
    symbol = mx.sym.FullyConnected(X + mx.sym.random.normal(shape=(2, 4), name="noise"), num_hidden=3, name="fc")
    weights = weights_for(symbol, data=(2, 4))
    report = checked(symbol, weights, [(2, 4)])
    assert report and "cannot be compared" in report.notes[0] and "at the outputs" not in report.verdict
    assert checked(symbol, weights, [(2, 4)], scale_weight("fc", 1)).first_divergence == "fc"


def test_positive_inputs_are_drawn_where_others_give_nan(checked):
    report = checked(mx.sym.relu(mx.sym.sum(mx.sym.log(X))), {}, [(4, 5)])
    assert report and report.notes == []


def test_drawn_inputs_suit_their_use():
    words = mx.sym.Embedding(mx.sym.reshape(X, (0, -1)), input_dim=30, output_dim=2)
    last = mx.sym.SequenceLast(words, mx.sym.var("length"), use_sequence_length=True)
    mask = mx.sym.broadcast_lesser(mx.sym.arange(7).reshape((1, 7)), mx.sym.var("valid").reshape((-1, 1)))
    symbol, shapes = mx.sym.Group([last, mask]), {"data": (9, 200), "length": (200,), "valid": (200,)}
    with open_model(ModelOptions(model=symbol, params=weights_for(symbol, **shapes))) as source:
        (feed,) = make_feeds(source, [Input(*each) for each in shapes.items()], {}, seed=0, positive=False)
    drawn = {name: set(x.flat) for name, x in feed.arrays.items()}
    assert drawn == {"data": set(range(30)), "length": set(range(1, 10)), "valid": set(range(1, 8))}


def test_large_model_runs_in_stretches_that_keep_little(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "_STRETCH_BYTES", 1)
    path = export_model(SYMBOL, WEIGHTS, onnx_file_path=tmp_path / "model.onnx", verify=True, large_model=True)
    names = ["bn", "relu", "pool", "fc1", "fc2", "softmax"]
    stepper = runtime.Stepper(
        runtime.OnnxFile(path),
        {"data": noise(1, 3, 28, 28)},
        dict.fromkeys(names, mx2onnx.Type((1,), np.dtype("float32"))),
    )
    for name in names:
        assert stepper.take(name) is not None and len(stepper._values) <= 1


def test_file_of_another_model(tmp_path):
    path = export_model(mx.sym.var("other") + 1, {}, [(1,)], onnx_file_path=tmp_path / "model.onnx")
    with pytest.raises(GraphError, match=r"model\.onnx has the inputs \['other'\]"):
        verify(SYMBOL, WEIGHTS, path)


@pytest.mark.parametrize(
    ("got", "want", "differs"),
    [
        ([np.nan, np.inf, 1], [np.nan, np.inf, 1], False),
        ([np.nan, 1], [1, 1.0], True),
        ([1, 1.0], [np.inf, 1], True),
        ([-1e30, 1.05, 1], [-1e30, 1, 1], True),
        ([np.inf], [1.7e308], True),
        ([2**60 + 1], [2**60], True),
        ([1.0], [[1.0]], True),
        ([1], [1.0], True),
    ],
)
def test_distance(got, want, differs):
    assert (error(np.array(got), np.array(want)) > 0.01) == differs
