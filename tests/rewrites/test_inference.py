"""Deriving the inference model from training graphs."""

import json

import numpy as np
import pytest

import mx2onnx
import symbols as mx
from support.networks import evaluated, interface, noise, run, saved
from symbols.core.graph import Graph, Node, Output
from symbols.symbol.symbol import graph_of

sym, var = mx.sym, mx.sym.var
DATA = var("data")
IMAGE = (1, 3, 8, 8)


def foreign(kind, *inputs, name="foreign", outputs=1, **attributes):
    """A node of an operator that the project does not have."""
    operator, _, custom = kind.partition(":")
    attributes |= {"op_type": custom} if custom else {}
    node = Node(name, operator, attributes, [graph_of(x).heads[0] for x in inputs], slots_used=outputs)
    return sym.Symbol(Graph(Output(node, slot) for slot in range(outputs)))


def conv(x, name, channels=4):
    return sym.Convolution(x, kernel=(1, 1), num_filter=channels, name=name)


def dense(x, name, units=4):
    return sym.FullyConnected(x, num_hidden=units, name=name)


def smooth_l1_loss(prediction, target, weight):
    return sym.MakeLoss(weight * sym.smooth_l1(prediction - target, scalar=1))


def ssd(with_detections):
    features = conv(DATA, "body")
    scores = sym.reshape(conv(features, "cls", 3), (0, 3, -1), name="scores")
    offsets = sym.Flatten(sym.transpose(conv(features, "loc"), (0, 2, 3, 1)), name="offsets")
    anchors = sym.contrib.MultiBoxPrior(features, sizes=[0.5], name="anchors")
    target = foreign("_contrib_MultiBoxTarget", anchors, var("y"), scores, outputs=3)
    prob = sym.SoftmaxOutput(scores, target[2], multi_output=True, name="prob")
    heads = [prob, smooth_l1_loss(offsets, target[0], target[1]), sym.MakeLoss(target[2], grad_scale=0)]
    if with_detections:
        heads.append(sym.MakeLoss(sym.contrib.MultiBoxDetection(prob, offsets, anchors), name="det"))
    return heads


def retinaface():
    features = conv(DATA, "body")
    scores = sym.reshape(conv(features, "cls"), (0, 2, -1))
    label, weight, count = foreign("Custom:ohem", scores, var("y"), outputs=3)
    heads = [sym.SoftmaxOutput(scores, label, multi_output=True, name="prob"), sym.BlockGrad(label)]
    for name in ("boxes", "landmarks"):
        prediction = sym.reshape(conv(features, f"{name}_conv"), (0, 0, -1), name=name)
        mask = var(f"{name}_mask") * sym.tile(weight, (1, 1, 4))
        loss = sym.broadcast_div(mask * sym.smooth_l1(prediction - var(f"{name}_true"), scalar=3), sym.sum(count))
        heads += [sym.MakeLoss(loss), sym.BlockGrad(mask)]
    return heads


def faster_rcnn(sampler_inputs=()):
    features, im_info = conv(DATA, "body"), var("im_info")
    scores, deltas = conv(features, "rpn_scores", 2), conv(features, "rpn_deltas")
    objectness = sym.SoftmaxActivation(scores, mode="channel")
    rois = sym.contrib.Proposal(objectness, deltas, im_info, scales=[1], ratios=[1], rpn_post_nms_top_n=5, name="rois")
    truth = sym.reshape(var("truth"), (-1, 5))
    sample = foreign("Custom:proposal_target", rois, truth, *sampler_inputs, outputs=4)
    hidden = dense(sym.ROIPooling(features, sample[0], pooled_size=(2, 2), spatial_scale=1), "hidden")
    return [
        sym.SoftmaxOutput(scores, var("a"), multi_output=True, name="rpn_prob"),
        smooth_l1_loss(deltas, var("b"), var("c")),
        sym.SoftmaxOutput(dense(hidden, "cls"), sample[1], name="prob"),
        smooth_l1_loss(dense(hidden, "boxes"), sample[2], sample[3]),
        sym.BlockGrad(sample[1]),
    ]


def ctc():
    logits = dense(DATA, "logits")
    loss = sym.MakeLoss(foreign("_contrib_CTCLoss", sym.reshape(logits, (-4, 1, -1, 0)), var("y")))
    return [sym.BlockGrad(sym.MakeLoss(sym.SoftmaxActivation(logits)), name="prob"), loss]


def mtcnn():
    hidden, y, z = dense(DATA, "hidden"), var("y"), var("z")
    prob = sym.SoftmaxOutput(dense(hidden, "cls"), y, name="prob")
    boxes = sym.LinearRegressionOutput(dense(hidden, "loc"), z, name="boxes")
    return list(foreign("Custom:negativemining", prob, boxes, y, z, outputs=4))


def centre_loss():
    embedding, y = dense(DATA, "embedding"), var("y")
    centres = foreign("Custom:centres", embedding, y, var("centres_weight"))
    return [sym.SoftmaxOutput(dense(embedding, "cls"), y, name="prob"), sym.MakeLoss(centres)]


def focal_loss():
    p = sym.sigmoid(conv(DATA, "logits"), name="p")
    y = foreign("Custom:assign", var("y"))
    return [sym.MakeLoss(y * sym.square(1 - p) * sym.log(p) + sym.where(y, sym.zeros_like(p), sym.log(1 - p)))]


def arcface():
    embedding, y = dense(DATA, "fc1"), var("y")
    cosines = dense(sym.L2Normalization(embedding), "fc7")
    return [sym.BlockGrad(embedding, name="embedding"), sym.SoftmaxOutput(cosines - sym.one_hot(y, depth=4), y)]


def capsules():
    """The label also selects what a decoder reconstructs, and the two losses are added."""
    lengths, y = dense(DATA, "lengths"), sym.one_hot(var("y"), depth=4)
    reconstruction = sym.sum(dense(lengths * y, "decoder"), axis=1)
    return [sym.MakeLoss(sym.sum(lengths * y, axis=1) + reconstruction)]


def gluon_loss():
    log_prob = sym.log_softmax(dense(DATA, "logits"), name="log_prob")
    return [sym.mean(-sym.pick(log_prob, var("y"), keepdims=True), axis=0, exclude=True)]


def checkpoint(folder, heads):
    """Saves the graph with weights for each layer that does not follow an unsupported operator, and for an R-CNN."""
    shapes = {"hidden_weight": (4, 16), "centres_weight": (4, 4)}
    for node in graph_of(sym.Group(heads)).nodes:
        if node.kind == "Convolution":
            channels = 3 if node.inputs[0].name == "data" else 4
            shapes[f"{node.name}_weight"] = (node.op.num_filter, channels, 1, 1)
            shapes[f"{node.name}_bias"] = (node.op.num_filter,)
        elif node.kind == "FullyConnected":
            width = {"data": 192, "ROIPooling": 16}.get(node.inputs[0].node.kind.replace("null", "data"), 4)
            shapes |= {f"{node.name}_weight": (4, width), f"{node.name}_bias": (4,)}
    weights = {name: noise(*shape) / 10 for name, shape in shapes.items()}
    saved(folder, DATA, weights).write_text(sym.Group(heads).tojson())
    return folder / "model-symbol.json", weights


@pytest.mark.parametrize(
    ("heads", "outputs"),
    [
        (ssd(with_detections=False), ["prob", "offsets", "anchors"]),
        (ssd(with_detections=True), ["det"]),
        (retinaface(), ["prob", "boxes", "landmarks"]),
        (ctc(), ["prob"]),
        (mtcnn(), ["prob", "boxes"]),
        (centre_loss(), ["prob", "embedding"]),
        (focal_loss(), ["p"]),
    ],
)
def test_predictions_are_kept_and_labels_dropped(cli, tmp_path, heads, outputs):
    model, _ = checkpoint(tmp_path, heads)
    outcome = cli("export", model, "--input", "data=1,3,8,8", "--json")
    assert (outcome.status, outcome.json["verification"]["status"]) == (0, "verified")
    assert sorted(interface("model.onnx", "output")) == sorted(outputs)
    assert list(interface("model.onnx")) == ["data"]
    assert "dropped" in outcome.err and "'y'" in outcome.err and f"'{outputs[0]}_output'" in outcome.err
    assert cli("verify", model, "model.onnx").status == 0
    assert cli("inspect", model, "--json").json["blockers"] == []


def test_softmax_of_a_loss_head_is_kept(tmp_path):
    model, weights = checkpoint(tmp_path, mtcnn())
    with pytest.warns(UserWarning, match="dropped the outputs"):
        path = mx2onnx.export_model(model, None, [IMAGE], onnx_file_path=tmp_path / "model.onnx")
    (want,) = evaluated(sym.softmax(dense(dense(DATA, "hidden"), "cls")), weights, data=noise(*IMAGE))
    np.testing.assert_allclose(run(path, data=noise(*IMAGE))[0], want, atol=1e-6)


@pytest.mark.parametrize("sampler_inputs", [[], [var("im_info")]])
def test_second_stage_of_an_rcnn_gets_all_proposals(cli, tmp_path, sampler_inputs):
    model, _ = checkpoint(tmp_path, faster_rcnn(sampler_inputs))
    outcome = cli("export", model, "--input", "data=1,3,8,8", "--input", "im_info=1,3", "--no-verify")
    assert outcome.status == 0 and "bypassed node 'foreign'" in outcome.err
    assert list(interface("model.onnx")) == ["data", "im_info"]
    outputs = interface("model.onnx", "output")
    assert (outputs["rois"], outputs["prob"], outputs["boxes"]) == ([5, 5], [5, 4], [5, 4])


@pytest.mark.parametrize(
    ("heads", "outputs"), [(arcface(), ["embedding", "fc7"]), (gluon_loss(), ["log_prob"]), (capsules(), ["lengths"])]
)
def test_model_that_exports_keeps_its_outputs_unless_inference_is_forced(cli, tmp_path, heads, outputs):
    model, _ = checkpoint(tmp_path, heads)
    assert cli("export", model, "--input", "data=2,3,8,8", "--input", "y=2").status == 0
    assert (list(interface("model.onnx")), len(interface("model.onnx", "output"))) == (["data", "y"], len(heads))
    assert cli("export", model, "--input", "2,3,8,8", "--inference").status == 0
    assert (list(interface("model.onnx")), list(interface("model.onnx", "output"))) == (["data"], outputs)
    assert cli("verify", model, "model.onnx").status == 0


def test_hint_is_given_for_a_label_but_not_for_a_second_data_input(cli, tmp_path):
    flags = "--input", "data=2,3,8,8", "--input", "y=2", "--no-verify"
    outcome = cli("export", checkpoint(tmp_path, arcface())[0], *flags)
    assert "'y'" in outcome.err and "--inference" in outcome.err
    masked = sym.SoftmaxOutput(sym.broadcast_mul(dense(DATA, "logits"), sym.expand_dims(var("y"), 1)))
    outcome = cli("export", checkpoint(tmp_path, [masked])[0], *flags)
    assert outcome.status == 0 and "--inference" not in outcome.err


def test_data_is_not_mistaken_for_a_label_when_it_is_also_the_target(cli, tmp_path):
    restored = sym.elemwise_add(conv(conv(DATA, "encode"), "decode", 3), DATA, name="restored")
    model, _ = checkpoint(tmp_path, [sym.MakeLoss(sym.square(restored - var("y"))), sym.MakeLoss(restored - DATA)])
    assert cli("export", model, "--inference", "--input", "data=1,3,8,8").status == 0
    assert (list(interface("model.onnx")), list(interface("model.onnx", "output"))) == (["data"], ["restored"])


@pytest.mark.parametrize("flags", [[], ["--inference"]])
@pytest.mark.parametrize(
    "heads",
    [
        [sym.SoftmaxOutput(conv(foreign("Fork", conv(DATA, "first")), "second"))],
        [sym.SoftmaxOutput(conv(foreign("Fork", conv(DATA, "first"), var("softmax_label")), "second"))],
        [foreign("Fork", conv(DATA, "first"), var("image_size"))],
        [sym.MakeLoss(foreign("CTCLoss", conv(foreign("Fork", conv(DATA, "first")), "second"), var("y")))],
    ],
)
def test_unsupported_operator_before_a_prediction_needs_a_plugin(cli, tmp_path, heads, flags):
    outcome = cli("export", checkpoint(tmp_path, heads)[0], *flags)
    assert outcome.status == 2 and "@mx2onnx.operator('Fork')" in outcome.err
    assert "--output" not in outcome.err.splitlines()[-1] and "--output first" not in outcome.err


def test_completed_skeleton_is_a_working_plugin(cli, tmp_path, own_tables):
    attributes = {"gain": "2.5", "axes": "(1, 2)", "mode": "'\nimport os", "flag": "True", "not valid": "1"}
    scaled = foreign("Custom:my-scale", conv(DATA, "first"), var("foreign_offset"), outputs=2, **attributes)
    model, _ = checkpoint(tmp_path, list(scaled))
    message = cli("export", model, "--json").json["error"]["message"]
    skeleton = message[message.index("import mx2onnx") :]
    for line in ("gain: float", "axes: tuple[int, ...]", "mode: str", "flag: bool", "run(self, data, offset)"):
        assert line in skeleton
    for body in ("[data.shape] * 2", "[data * self.gain, data + offset]", "[data * op.gain, data + offset]"):
        skeleton = skeleton.replace("raise NotImplementedError", f"return {body}", 1)
    (tmp_path / "plugin.py").write_text(skeleton)
    inputs = "--input", "data=1,3,8,8", "--input", "foreign_offset=1"
    assert cli("export", model, *inputs, "--plugin", "plugin.py", "--ignore-attribute", "not valid").status == 0


def with_attributes(model, **by_node):
    graph = json.loads(model.read_text())
    for node in graph["nodes"]:
        node.setdefault("attrs", {}).update(by_node.get(node["name"], {}))
    model.write_text(json.dumps(graph))
    return model


def test_attribute_of_a_fork_is_refused_until_it_is_ignored(cli, tmp_path):
    model, _ = checkpoint(tmp_path, [conv(conv(DATA, "first"), "second")])
    with_attributes(model, first={"speedy": "True"}, second={"bits": "8"})
    refused = cli("export", model)
    assert refused.status == 2
    assert "--ignore-attribute speedy" in refused.err and "--ignore-attribute bits" in refused.err
    flags = ["--ignore-attribute", "speedy", "--ignore-attribute", "bits", "--ignore-attribute", "kernel"]
    outcome = cli("export", model, *flags, "--output", "second")
    assert outcome.status == 0 and "ignored the attribute 'speedy' of 'first'" in outcome.err
    assert "--ignore-attribute kernel has no effect" in outcome.err


def test_inspect_lists_everything_that_blocks_the_export(cli, tmp_path):
    first = conv(DATA, "first")
    mismatch = sym.elemwise_add(first, conv(first, "narrow", 2), name="mismatch")
    model, _ = checkpoint(tmp_path, [foreign("Fork", first), conv(first, "broken"), mismatch, sym.BatchNorm(first)])
    with_attributes(model, first={"speedy": "True"}, broken={"kernel": "large"})
    outcome = cli("inspect", model, "--input", "1,3,8,8", "--json")
    assert outcome.status == 0 and outcome.json["layers"][0]["outputs"][0]["shape"] == [1, 4, 8, 8]
    causes = ["--ignore-attribute speedy", "'Fork'", "'large'", "_gamma", "node 'mismatch'"]
    assert all(cause in blocker for cause, blocker in zip(causes, outcome.json["blockers"], strict=True))
    assert all(cause in cli("inspect", model, "--input", "1,3,8,8").out for cause in causes)


def test_warp_ctc_head_gives_probabilities_for_time_major_input(cli, tmp_path):
    rows = dense(sym.reshape(DATA, (-1, 4)), "logits")
    model, _ = checkpoint(tmp_path, [sym.WarpCTC(rows, var("y"), input_length=5, label_length=2)])
    assert cli("export", model).status == 0
    np.testing.assert_allclose(run("model.onnx", data=noise(5, 3, 4))[0].sum(axis=1), np.ones(15), atol=1e-6)
