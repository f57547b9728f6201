"""The archives of SageMaker's built-in algorithms, laid out as real training jobs save them."""

import json
from pathlib import Path

import numpy as np
import pytest

import symbols as mx
from support.archives import tarred, zipped
from support.networks import interface, noise, run
from symbols.formats.params import write_params


@pytest.fixture
def params(tmp_path):
    """The content of a .params file with the given arrays."""

    def content(arrays):
        write_params(path := tmp_path / "arrays", arrays)
        return path.read_bytes()

    return content


@pytest.fixture
def export(cli):
    def call(members, *flags):
        Path("model.tar.gz").write_bytes(tarred(members))
        return cli("export", "model.tar.gz", "-o", "model.onnx", *flags)

    return call


@pytest.mark.parametrize("origin", [0, 10_000])
def test_k_means(export, params, origin):
    points = noise(207, 3) + np.float32(origin)
    centroids, data = points[:7], points[7:]
    assert export({"state_33e1c3d0": params({"sketch": noise(2)}), "model_algo-1": params([centroids])}).status == 0
    assert interface("model.onnx", "output") == {"closest_cluster": ["N"], "distance_to_cluster": ["N"]}
    distances = np.linalg.norm(data[:, None].astype(float) - centroids, axis=2)
    cluster, distance = run("model.onnx", data=data)
    np.testing.assert_array_equal(cluster, distances.argmin(1))
    np.testing.assert_allclose(distance, distances.min(1), rtol=1e-5)


@pytest.mark.parametrize("has_mean", [True, False])
def test_pca(export, params, has_mean):
    components, mean, data = noise(5, 3), noise(1, 5) * has_mean, noise(4, 5) + 1
    arrays = {"s": np.float32([np.nan, 1, 2]), "v": components} | ({"mean": mean} if has_mean else {})
    assert export({"model_algo-1": params(arrays)}).status == 0
    assert interface("model.onnx", "output") == {"projection": ["N", 3]}
    np.testing.assert_allclose(run("model.onnx", data=data)[0], (data - mean) @ components, atol=1e-5)


def test_first_of_several_training_instances_is_taken(export, params):
    graph = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, no_bias=True, name="mean").tojson()
    meta = json.dumps({"training_parameters": {"num_topics": "1"}})
    members = {
        f"model_algo-{n}": zipped(
            {"symbol.json": graph, "meta.json": meta, "params": params({"arg:mean_weight": np.float32([[n]])})}
        )
        for n in (2, 1)
    }
    outcome = export(members)
    assert outcome.status == 0 and "--output mean_output" in outcome.err
    assert run("model.onnx", data=np.float32([[5]]))[0].item() == 5


def test_linear_learner_reports_its_threshold(export, params):
    score = mx.sym.LogisticRegressionOutput(mx.sym.dot(mx.sym.var("data"), mx.sym.var("fc0_weight")), name="out")
    inner = {
        "mx-mod-symbol.json": score.tojson(),
        "mx-mod-0000.params": params({"arg:fc0_weight": noise(4, 1)}),
        "additional-params.json": json.dumps({"threshold": 0.03, "predictor_type": "binary_classifier"}),
    }
    outcome = export({"model_algo-1": zipped(inner)}, "--no-verify")
    assert outcome.status == 0 and "threshold is 0.03" in outcome.err


def test_deepar_declares_its_shapes_and_masks_rows_with_a_column(export):
    states, is_padded = mx.sym.var("states"), mx.sym.var("isPadded")
    shapes = [{"name": "states", "shape": [256, 3]}, {"name": "isPadded", "shape": [256, 1]}]
    members = {
        "model_algo-1-symbol.json": mx.sym.where(is_padded, mx.sym.zeros_like(states), states).tojson().encode(),
        "model_algo-1-config.json": json.dumps({"data_shapes": shapes}).encode(),
    }
    assert export(members).status == 0
    (masked,) = run("model.onnx", states=np.ones((2, 3), np.float32), isPadded=np.float32([[1], [0]]))
    assert masked.tolist() == [[0, 0, 0], [1, 1, 1]]


def test_segmentation_error_gives_the_flag(export, params):
    weights = params({"auxlayer.block.0.weight": noise(2)})
    settings = {"algorithm": "psp", "backbone": "resnet-101", "num_classes": "21', exit()", "crop_size": "320"}
    outcome = export(
        {"model_algo-1": weights, "model_best.params": weights, "hyperparams.json": json.dumps(settings).encode()}
    )
    code = 'gluoncv.model_zoo.PSPNet(21, backbone="resnet101", aux=True, crop_size=320, pretrained_base=False)'
    assert outcome.status == 2 and f"--model '{code}'" in outcome.err


def test_lda_is_named(export, params):
    outcome = export({"model_algo-1": params([noise(3), noise(3, 8)])})
    assert outcome.status == 2 and "SageMaker LDA" in outcome.err


@pytest.mark.parametrize(
    ("names", "algorithm"),
    [
        (["xgboost-model"], "XGBoost"),
        (["model_algo-1", "model_algo-1.labels", "model_algo-1.json"], "k-nearest neighbors"),
        (["vectors.txt", "vectors.bin"], "BlazingText"),
        (["model.bin"], "BlazingText"),
        (["model_algo-1"], "Random Cut Forest"),
    ],
)
def test_algorithms_that_do_not_use_mxnet_are_named(export, names, algorithm):
    outcome = export(dict.fromkeys(names, b"not MXNet"))
    assert outcome.status == 2 and algorithm in outcome.err
