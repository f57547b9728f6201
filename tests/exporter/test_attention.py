"""Attention is recognised in its usual spellings, and left alone where rewriting it would change the result."""

import numpy as np
import onnx
import pytest

import symbols as mx
from mx2onnx import export_model
from support.harness import assert_close, op_types, open_session
from support.networks import noise

pytestmark = pytest.mark.slow

F = mx.sym
DATA, LENGTHS = F.var("data"), F.var("lengths")
HEADS = 2


def interleaved():
    """As in GluonNLP's BERT."""
    projections = F.swapaxes(DATA, 0, 1)
    scores = F.contrib.interleaved_matmul_selfatt_qk(projections, heads=HEADS)
    steps = F.zeros_like(F.contrib.arange_like(DATA, axis=1))
    lengths = F.broadcast_add(F.repeat(LENGTHS, HEADS).reshape((-1, 1)), steps.reshape((1, -1)))
    weights = F.softmax(scores, lengths.astype("int32"), use_length=True)
    return F.contrib.interleaved_matmul_selfatt_valatt(projections, weights, heads=HEADS)


def padding_mask():
    steps = F.contrib.arange_like(DATA, axis=1)
    mask = F.broadcast_lesser(steps.reshape((1, 1, -1)), LENGTHS.reshape((-1, 1, 1)))
    return F.broadcast_mul(mask, F.swapaxes(mask, 1, 2))


def scores_of(data=DATA):
    return F.batch_dot(data, F.tanh(data), transpose_b=True) / 3


def masked(fill=-1e18):
    scores = scores_of()
    return F.where(padding_mask(), scores, F.ones_like(scores) * fill)


def attend(weights, data=DATA):
    return F.batch_dot(weights, F.sin(data))


BY_HEAD = F.swapaxes(DATA.reshape((0, 0, HEADS, -1)), 1, 2)
MASKED = {
    "interleaved": interleaved(),
    "masked scores": attend(F.softmax(masked())),
    "scaled after masking": attend(F.softmax(masked() / 2)),
    "masked weights": attend(F.softmax(masked()) * padding_mask()),
}
UNMASKED = {
    "plain": attend(F.softmax(scores_of())),
    "four axes": attend(F.softmax(scores_of(BY_HEAD)), BY_HEAD),
    "bias": attend(F.softmax(F.broadcast_add(scores_of(), F.contrib.arange_like(DATA, axis=1).reshape((1, 1, -1))))),
}
LOOK_ALIKES = {
    "softmax over queries": attend(F.softmax(scores_of(), axis=1)),
    "mild fill": attend(F.softmax(masked(fill=-2))),
    "weights scaled by the mask": attend(F.softmax(masked()) * (padding_mask() * 2)),
    "weights masked differently": attend(F.softmax(scores_of()) * padding_mask()),
    "weights are an output": F.Group([weights := F.softmax(masked()), attend(weights)]),
}


@pytest.fixture(params=[False, True], ids=["fixed", "dynamic"])
def exported_operators(request, tmp_path):
    """Export a symbol, compare it with the reference engine, and return its operators. One sequence is empty."""

    def call(symbol, opset):
        feed = {"data": noise(3, 5, 12), "lengths": np.float32([5, 0, 2])}
        feed = {name: feed[name] for name in symbol.list_inputs()}
        dynamic = {"data": ("N", "T", 12), "lengths": ("N",)}
        path = export_model(
            symbol,
            {},
            {name: x.shape for name, x in feed.items()},
            onnx_file_path=tmp_path / "model.onnx",
            opset_version=opset,
            dynamic=request.param,
            dynamic_input_shapes={name: dynamic[name] for name in feed} if request.param else None,
        )
        model = onnx.load(path)
        onnx.checker.check_model(model, full_check=True)
        expected = symbol.eval(**{name: mx.nd.array(x) for name, x in feed.items()})
        for got, want in zip(open_session(model).run(None, feed), expected, strict=True):
            assert_close(got, want.asnumpy())
        return op_types(model)

    return call


@pytest.mark.parametrize("name", MASKED | UNMASKED)
def test_attention_is_one_node_from_opset_23(exported_operators, name):
    operators = exported_operators((MASKED | UNMASKED)[name], 23)
    assert operators.count("Attention") == 1 and not {"MatMul", "Softmax"} & set(operators)


@pytest.mark.parametrize("opset", [12, 17])
@pytest.mark.parametrize("name", MASKED)
def test_the_mask_is_additive_before_opset_23(exported_operators, name, opset):
    operators = exported_operators(MASKED[name], opset)
    softmax = operators.index("Softmax")
    assert operators[softmax - 1 : softmax + 2] == ["Add", "Softmax", "MatMul"] and operators.count("MatMul") == 2


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_other_formulas_are_left_alone(exported_operators, name):
    assert "Attention" not in exported_operators(LOOK_ALIKES[name], 23)
