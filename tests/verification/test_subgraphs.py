"""The nodes inside loops and branches are checked one by one."""

import pytest

import symbols as mx
from mx2onnx import export_model, verify
from support.networks import noise

pytestmark = pytest.mark.slow

X, STATE = mx.sym.var("data"), mx.sym.var("state")


def hidden(x):
    """The sign of the result hides any small error in `inner`."""
    return mx.sym.sign(mx.sym.sin(x, name="inner"))


def foreach():
    return mx.sym.contrib.foreach(lambda x, state: (hidden(x + state), state + x), X, STATE)[0]


def after_the_first_step():
    return mx.sym.contrib.foreach(lambda x, state: (hidden(state), state + x), X, STATE * 0)[0]


def while_loop():
    step = lambda count, state: (hidden(state), [count + 1, state * 0.9])  # noqa: E731
    return mx.sym.contrib.while_loop(lambda count, _: count < 3, step, [mx.sym.zeros(1), X + STATE], 5)[0]


def branch_not_taken():
    return mx.sym.contrib.cond(mx.sym.sum(STATE) > 1e6, lambda: mx.sym.sin(X, name="inner"), lambda: X * 2)


def condition():
    return mx.sym.contrib.cond(mx.sym.sum(mx.sym.sin(STATE, name="inner")) > 1e6, lambda: X + 1, lambda: X * 2)


def nested():
    def step(x, state):
        return mx.sym.contrib.cond(mx.sym.sum(x) > 1e6, lambda: hidden(x), lambda: x + state), state

    return mx.sym.contrib.foreach(step, X, STATE)[0]


@pytest.mark.parametrize("model", [foreach, after_the_first_step, while_loop, branch_not_taken, condition, nested])
def test_fault_that_does_not_reach_the_result(checked, plant, model):
    shapes = {"data": (4,) if model is while_loop else ("T", 4), "state": (4,)}
    assert checked(model(), {}, shapes).status == "verified"
    plant("sin", lambda right, g, op, x: g.Sin(x) * 1.01)
    report = checked(model(), {}, shapes)
    assert report.first_divergence == "inner"
    assert model is condition or "node 'inner' (sin) in node" in report.problem


def test_edited_branch_that_is_not_taken(checked):
    def tamper(graph):
        branches = [x.g for node in graph.node if node.op_type == "If" for x in node.attribute]
        next(node for branch in branches for node in branch.node if node.op_type == "Sin").op_type = "Cos"

    assert checked(branch_not_taken(), {}, {"data": (3, 4), "state": (4,)}, tamper).first_divergence == "inner"


def test_branch_that_cannot_run_on_these_values_passes(checked):
    symbol = mx.sym.contrib.cond(mx.sym.min(X) > 0, lambda: mx.sym.sort(mx.sym.log(X)), lambda: X * 2)
    assert checked(symbol, {}, [(3, 40)]).status == "verified"


def test_wrong_weight_in_a_branch_that_is_not_taken(tmp_path):
    weight = mx.sym.var("w")
    symbol = mx.sym.contrib.cond(mx.sym.sum(X) > 100, lambda: mx.sym.dot(X, -weight), lambda: X * 2)
    path = export_model(symbol, {"w": noise(3, 3) * 1.05}, [(2, 3)], onnx_file_path=tmp_path / "model.onnx")
    assert "is off by" in verify(symbol, {"w": noise(3, 3)}, path).problem
