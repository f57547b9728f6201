"""Random operators are compared by their distribution, and everything around them by value."""

import pytest
from onnx import helper

import symbols as mx
from support.networks import weights_for

pytestmark = pytest.mark.slow

X = mx.sym.var("data")
SHAPE = (20, 50)


def with_attributes(**changes):
    return lambda right, g, op, *inputs: right(g, op.replace(**changes), *inputs)


def one_draw_for_all(right, g, op):
    return g.expand(right(g, op.replace(shape=(1, 1))), SHAPE)


FAULTS = {
    "deviation": ("_random_normal", mx.sym.random.normal(3, 2, SHAPE), with_attributes(scale=2.1)),
    "mean": ("_random_normal", mx.sym.random.normal(3, 2, SHAPE), with_attributes(loc=3.1)),
    "dependence": ("_random_normal", mx.sym.random.normal(3, 2, SHAPE), one_draw_for_all),
    "family": (
        "_random_normal",
        mx.sym.random.normal(0, 1, SHAPE),
        lambda right, g, op: g.RandomUniform(shape=list(SHAPE), low=-(3**0.5), high=3**0.5),
    ),
    "bound": ("_random_uniform", mx.sym.random.uniform(0, 1, SHAPE), with_attributes(high=1.02)),
    "rate": ("_random_exponential", mx.sym.random.exponential(0.25, SHAPE), with_attributes(lam=4.2)),
    "last integer": ("_random_randint", mx.sym.random.randint(0, 20, SHAPE), with_attributes(high=21)),
    "parameters in the wrong order": (
        "_sample_normal",
        mx.sym.random.normal(X, X * 0 + 1),
        lambda right, g, op, mu, sigma: right(g, op, g.mx.reverse(mu, axis=(0,)), sigma),
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_wrong_distribution(checked, plant, name):
    kind, draw, fault = FAULTS[name]
    symbol = mx.sym.Cast(draw, dtype="float32") + X
    report = checked(symbol, {}, [SHAPE])
    assert report.status == "verified" and "distribution" in report.notes[0]
    plant(kind, fault)
    assert "another distribution" in checked(symbol, {}, [SHAPE]).problem


def test_shuffle_whose_elements_depend_on_each_other_passes(checked):
    assert checked(mx.sym.shuffle(X), {}, [SHAPE]).status == "verified"


def test_layers_after_a_random_operator_are_compared_by_value(checked, plant):
    symbol = mx.sym.FullyConnected(X + mx.sym.random.normal(shape=SHAPE), num_hidden=3, name="fc")
    weights = weights_for(symbol, data=SHAPE)
    assert checked(symbol, weights, [SHAPE]).max_error < 1e-4
    assert checked(symbol, weights, [SHAPE], outputs_only=True).status == "inconclusive"
    plant("FullyConnected", lambda right, g, op, *inputs: right(g, op, *inputs) * 1.001)
    assert checked(symbol, weights, [SHAPE]).first_divergence == "fc"


def test_random_operator_in_a_loop(checked, plant):
    def step(x, state):
        return x + mx.sym.random.normal(shape=(50,), name="draw"), mx.sym.tanh(state + x)

    symbol = mx.sym.Group(mx.sym.contrib.foreach(step, X, mx.sym.zeros(50)))
    assert checked(symbol, {}, [(3, 50)]).status == "verified"
    plant("_random_normal", with_attributes(scale=1.1))
    assert checked(symbol, {}, [(3, 50)]).first_divergence == "draw"


def test_operators_that_draw_the_same_numbers(checked):
    def tamper(graph):
        for node in graph.node:
            if node.op_type == "RandomNormal":
                node.attribute.append(helper.make_attribute("seed", 1.0))

    symbol = X + mx.sym.random.normal(shape=SHAPE) - mx.sym.random.normal(shape=SHAPE)
    assert checked(symbol, {}, [SHAPE]).status == "verified"
    assert "not independent" in checked(symbol, {}, [SHAPE], tamper).problem
