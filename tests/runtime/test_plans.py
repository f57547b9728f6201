"""What the tuned engine keeps between calls, and when it must compute it again."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest

import symbols as mx
from support.harness import assert_close, symbol_of
from support.layers import act, conv, dense, norm, wrapped
from symbols.executor import Runner
from symbols.runtime.kernels.simd import product
from symbols.runtime.tuned import engine
from symbols.runtime.tuned.planner import Planner
from symbols.symbol.symbol import graph_of

NETWORK = dense(act(norm(conv("2,3,5,5", 3, 4), 4, fix_gamma=False), "tanh"), 36, 3)


@pytest.fixture
def bound():
    symbol, arrays = symbol_of(NETWORK), wrapped(NETWORK.arrays(0))
    return symbol, symbol.bind(mx.cpu(), arrays, aux_states=arrays)


def assert_up_to_date(symbol, executor):
    executor.forward()  # a second call with the same weights takes a shorter path
    got = executor.forward()[0].asnumpy()
    (want,) = symbol.eval(**{name: x.copy() for name, x in (executor.arg_dict | executor.aux_dict).items()})
    assert_close(got, want.asnumpy())


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(name) or original(*args))
    return calls


def test_every_array_can_be_rewritten_after_bind(bound):
    symbol, executor = bound
    for arrays in executor.arg_dict, executor.aux_dict:
        for name, array in arrays.items():
            assert_up_to_date(symbol, executor)
            array *= 2
            assert_up_to_date(symbol, executor)
            array[0:1][:] = 0.5
            assert_up_to_date(symbol, executor)
            for factor in 2, 3, 4:  # a new array may take the address of one that was freed
                arrays[name] = array * factor
                assert_up_to_date(symbol, executor)


def test_writes_through_numpy_views_are_seen(bound):
    symbol, executor = bound
    for array in executor.arg_arrays + executor.aux_arrays:
        assert_up_to_date(symbol, executor)
        np.asarray(array)[...] *= 2
        assert_up_to_date(symbol, executor)
        kept = np.asarray(array[0:1]).ravel()
        for value in 0.5, 0.25:
            kept[:] = value
            assert_up_to_date(symbol, executor)
        assert array.asnumpy().flat[0] == 0.25


def test_a_numpy_weight_that_is_passed_to_forward_can_change_between_calls(bound):
    symbol, executor = bound
    weight = executor.arg_dict["x1"].asnumpy()
    executor.forward(x1=weight)
    weight *= 2
    got = executor.forward(x1=weight)[0].asnumpy()
    assert_close(got, symbol.eval(**executor.arg_dict, **executor.aux_dict)[0].asnumpy())


def test_an_unchanged_numpy_view_needs_no_new_plan(bound, monkeypatch):
    _, executor = bound
    views = list(map(np.asarray, executor.arg_arrays))
    executor.forward()
    plans = count_calls(monkeypatch, Planner, "build")
    executor.forward()
    assert views and not plans


def test_a_write_to_another_models_weight_needs_no_new_plan(bound, monkeypatch):
    symbol, executor = bound
    arrays = wrapped(NETWORK.arrays(0))
    other = symbol.bind(mx.cpu(), arrays, aux_states=arrays)
    for each in executor, other, executor:
        each.forward()
    plans = count_calls(monkeypatch, Planner, "build")
    arrays["x1"] *= 2
    executor.forward()
    assert not plans
    assert_up_to_date(symbol, other)


def test_new_data_needs_no_new_plan(bound, monkeypatch):
    symbol, executor = bound
    executor.forward()
    plans = count_calls(monkeypatch, Planner, "build")
    executor.forward(x0=mx.nd.ones((2, 3, 5, 5)))
    assert_up_to_date(symbol, executor)
    assert not plans


def test_weights_are_packed_once_and_the_most_recent_plans_are_kept(monkeypatch):
    monkeypatch.setattr(engine, "MAX_PLANS", 3)
    plans, packings = count_calls(monkeypatch, Planner, "build"), count_calls(monkeypatch, product, "packed")
    run, arrays = Runner(graph_of(symbol_of(NETWORK))), wrapped(NETWORK.arrays(0))
    plans_so_far = []
    for batch in 1, 2, 1, 2, 3, 4, 2, 1:
        run(arrays | {"x0": mx.nd.ones((batch, 3, 5, 5))})
        plans_so_far.append(len(plans))
    assert plans_so_far == [1, 2, 2, 2, 3, 4, 4, 5]
    assert len(packings) == 2


def test_a_weight_that_depends_on_the_input_shape_is_packed_for_each_shape():
    x, table = mx.sym.var("x"), mx.sym.var("table")
    run = Runner(graph_of(mx.sym.FullyConnected(x, mx.sym.slice_like(table, x, axes=1), num_hidden=2, no_bias=True)))
    values = np.arange(12, dtype="float32").reshape(2, 6)
    weights = {"table": mx.nd.array(values)}
    for width in 3, 5, 3:
        (got,) = run(weights | {"x": mx.nd.ones((1, width))})
        assert_close(got.asnumpy(), values[:, :width].sum(1)[None])


def test_a_border_of_zeros_does_not_rely_on_an_earlier_call():
    layer = conv("N,3,H,W", 3, 4, pad=(1, 2))
    symbol, arrays = symbol_of(layer), wrapped(layer.arrays(0))
    run = Runner(graph_of(symbol))
    run(arrays | {"x0": mx.nd.full((4, 3, 40, 40), np.nan)})
    assert_close(run(arrays)[0].asnumpy(), symbol.eval(**arrays)[0].asnumpy())


def test_a_run_overwrites_the_previous_outputs_as_in_mxnet(bound):
    symbol, executor = bound
    (output,) = executor.forward()
    kept = output.copy()
    executor.arg_dict["x1"][:] = 0.25
    (later,) = executor.forward()
    assert np.array_equal(output.asnumpy(), later.asnumpy())
    assert not np.allclose(output.asnumpy(), kept.asnumpy())
    later[:] = 0
    assert_up_to_date(symbol, executor)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_runner_can_be_copied_after_it_has_run(duplicate):
    run, arrays = Runner(graph_of(symbol_of(NETWORK))), wrapped(NETWORK.arrays(0))
    (want,) = run(arrays)
    run = duplicate(run)
    assert_close(run(arrays)[0].asnumpy(), want.asnumpy())


def test_random_operators_are_not_folded():
    executor = (mx.sym.random.uniform(shape=(9,)) + 1).bind(mx.cpu(), {})
    assert not np.array_equal(executor.forward()[0].asnumpy(), executor.forward()[0].asnumpy())


def test_a_deep_chain_needs_memory_for_only_a_few_tensors():
    chain, x = mx.sym.var("x"), mx.nd.zeros(1 << 18)
    for _ in range(100):
        chain = mx.sym.relu(chain + 1)
    Runner(graph_of(chain))({"x": mx.nd.zeros(1)})  # loads the kernels
    tracemalloc.start()
    (result,) = Runner(graph_of(chain))({"x": x})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.asnumpy().min() == 100
    assert peak < 6 * 4 * x.size
