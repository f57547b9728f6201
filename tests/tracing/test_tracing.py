"""Tracing gives a graph that is right for other inputs and sizes, or an error that says where it cannot."""

import copy
import math
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mx2onnx
import symbols as mx
from support.networks import run
from symbols import gluon, nd
from symbols.gluon import nn
from symbols.tracing.errors import TraceError

SHAPE = "N", "T", 4


def assign(key, value):
    def function(x):
        y = x.copy()
        y[key(x) if callable(key) else key] = value(x)
        return y

    return function


def write_through_views(x):
    y = x * 1
    row, flat = y[0], y.reshape(-1)
    row[0] += 5
    flat *= 2
    y.detach()[-1][:, 1] = 7
    return y + row + flat.sum()


def write_to_a_copy(x):
    y = x * 1
    y[:, :, ::2][:] = 0  # not contiguous, so not a view
    return y


def write_to_the_input(x):
    before = x + 1
    x *= 3
    return before * x


def write_with_out(x):
    y = nd.empty(x.shape)
    nd.relu(x, out=y)
    (x + 1)[0].copyto(y[0])
    return y


def fill_a_constant(x):
    table = nd.array([1, 2, 3, 4])
    early = x * table
    table[1:3] = x[0, 0, :2]
    return early + table


def check_sizes(x):
    assert x.shape[1] <= 12 and isinstance(x.shape[0], int)
    if x.shape[0] > 100:
        raise ValueError("the batch is too large")
    return x * 2 if x.shape[0] > 0 and x.shape == x.shape else x


DYNAMIC = {
    "reshape": lambda x: x.reshape(x.shape[0] * x.shape[1], 2, -1),
    "reshape with codes": lambda x: x.reshape((0, x.shape[1] * 2, -1)),
    "len": lambda x: x.reshape(len(x), -1) / len(x[0]),
    "size": lambda x: x.reshape(x.size) / x.size,
    "arithmetic": lambda x: (x.shape[1] - x) / x.shape[1] ** 0.5 + (-x.shape[1] // 4) + x.shape[1] % 3,
    "zeros": lambda x: nd.concat(x, nd.ones((x.shape[0], x.shape[1] + 1, 4)), dim=1),
    "full": lambda x: x + nd.full((x.shape[1], 1), x.shape[0]),
    "arange": lambda x: x + nd.arange(x.shape[1]).expand_dims(1) + nd.arange(2, 3 * x.shape[0], 2).sum(),
    "slice": lambda x: x[:, x.shape[1] // 2 :],
    "slice of a table": lambda x: x + nd.arange(400).reshape(100, 4)[: x.shape[1]],
    "slice_axis": lambda x: nd.slice_axis(x, axis=1, begin=0, end=x.shape[1] - 1),
    "last": lambda x: x[:, x.shape[1] - 1] - 2 * x[:, -1] + x[0, 0, 0],
    "tile": lambda x: nd.tile(x[:1, :1], (x.shape[0], x.shape[1], 2)),
    "repeat": lambda x: nd.repeat(x, x.shape[1], axis=0),
    "broadcast": lambda x: x[:, :1].broadcast_to((0, x.shape[1], 4)) + x[:1].broadcast_axes(0, x.shape[0]),
    "resize": lambda x: nd.contrib.BilinearResize2D(x.expand_dims(1), height=2 * x.shape[1], width=3),
    "new axes": lambda x: x[None, ..., ::-1, None],
    "index array": lambda x: x[nd.arange(x.shape[0]), x.sum(2).argmax(1)],
    "separated indices": lambda x: x[0, :, [3, -1, 0]],
    "inner indices": lambda x: x[:, [0, 1], [2, 3]],
    "assign a number": assign(np.s_[:, 0], lambda x: 1.5),
    "assign a size": assign(lambda x: np.s_[:, x.shape[1] - 1, 1:], lambda x: x.shape[0]),
    "assign a row": assign(np.s_[..., ::2], lambda x: x[0, 0, :2]),
    "assign by index": assign(np.s_[:, :, [3, 0]], lambda x: x[:, :, :2] * 2),
    "views": write_through_views,
    "copy": write_to_a_copy,
    "input": write_to_the_input,
    "out": write_with_out,
    "constant": fill_a_constant,
    "checks": check_sizes,
    "copies": lambda x: copy.deepcopy(x) + nd.array(x) + nd.moveaxis(x, 0, 0) + nd.contrib.isnan(x),
    "reading a constant": lambda x: x * nd.ones(3).sum().asscalar() / math.sqrt(x.shape[2]),
}


@pytest.mark.parametrize("name", DYNAMIC)
def test_axes_stay_dynamic(exported, name):
    check = exported(DYNAMIC[name], SHAPE)
    check(3, 5, 4)
    check(2, 11, 4)


SIZE_DEPENDENT = {
    "loop": lambda x: sum(x[:, step] for step in range(x.shape[1])),
    "iteration": lambda x: nd.stack(*(step * 2 for step in x.swapaxes(0, 1))),
    "distant branch": lambda x: x if x.shape[1] < 1000 else -x,
    "branch on one": lambda x: -x if x.shape[1] == 1 else x,
    "minimum": lambda x: x[:, : min(x.shape[1], 500)],
    "math": lambda x: x / math.sqrt(x.shape[1]),
    "numpy": lambda x: x + nd.array(np.arange(x.shape[1])[:, None]),
    "derived size": lambda x: x * int(nd.concat(x, x, dim=1).shape[1]),
    "dict key": lambda x: x * {5000: 2}.get(x.shape[1], 1),
    "constant made from a size": lambda x: x * nd.ones(x.shape[1]).sum().asscalar(),
    "attribute": lambda x: nd.split(x, x.shape[1], axis=1)[0],
    "foreach": lambda x: nd.contrib.foreach(lambda step, states: (step, states), x.swapaxes(0, 1), [])[0],
}


@pytest.mark.parametrize("name", SIZE_DEPENDENT)
def test_size_that_python_uses_cannot_be_dynamic(exported, name):
    function = SIZE_DEPENDENT[name]
    with pytest.raises(TraceError, match=f"axis T .* cannot be dynamic.*line {function.__code__.co_firstlineno} "):
        exported(function, SHAPE)
    exported(function, ("N", 6, 4))(3, 6, 4)


def swallow_the_error(x):
    try:
        return x * x.sum().asscalar()
    except Exception:
        return x


ESCAPES = {
    "if": lambda x: x if x.sum() > 0 else -x,
    "asnumpy": lambda x: nd.array(x.asnumpy()),
    "asscalar": lambda x: x / x.max().asscalar(),
    "asarray": lambda x: nd.array(np.asarray(x)),
    "ufunc": lambda x: nd.array(np.tanh(x[0])),
    "float": lambda x: x * float(x[0, 0, 0]),
    "list of arrays": lambda x: nd.array([x.min(), x.max()]),
    "item": lambda x: x * x.as_np_ndarray().sum().item(),
    "random operator": lambda x: x * nd.random.uniform().asscalar(),
    "data-dependent size": lambda x: x * sum(1 for _ in nd.contrib.boolean_mask(x, x[:, 0, 0] > 0)),
    "data-dependent emptiness": lambda x: x if nd.contrib.boolean_mask(x, x[:, 0, 0] > 0).shape[0] > 0 else -x,
}


@pytest.mark.parametrize("name", ESCAPES)
def test_value_that_python_reads_is_an_error(exported, name):
    function = ESCAPES[name]
    with pytest.raises(TraceError, match=f"test_tracing.py, line {function.__code__.co_firstlineno}: "):
        exported(function, (2, 3, 4))


def test_error_cannot_be_swallowed(exported):
    with pytest.raises(TraceError, match="asscalar"):
        exported(swallow_the_error, (2, 3))


class Stateful(gluon.Block):
    def __init__(self, step):
        super().__init__()
        self.step, self.calls, self.previous, self.total = step, 0, None, nd.zeros(3)
        self.generator, self.log = np.random.default_rng(), []

    def forward(self, x):
        return self.step(self, x)


def remember(self, x):
    self.previous = x if self.previous is None else self.previous + x
    return self.previous


def normalise_by_first_batch(self, x):
    self.previous = x.mean() if self.previous is None else self.previous
    return x - self.previous


def accumulate(self, x):
    self.total += x[0]
    return x


def warm_up(self, x):
    self.calls += 1
    return x if self.calls < 1000 else -x


def in_a_thread(self, x):
    with ThreadPoolExecutor() as pool:
        return x + pool.submit(nd.exp, x).result()


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (remember, "earlier call"),
        (normalise_by_first_batch, "earlier call"),
        (accumulate, "outlives the call"),
        (warm_up, "self.calls changes"),
        (lambda self, x: self.log.append(1) or (x if len(self.log) < 1000 else -x), "the length of self.log"),
        (in_a_thread, "more than its inputs"),
        (lambda self, x: x if random.random() < 2 else -x, "`random` module"),
        (lambda self, x: x if np.random.rand() < 2 else -x, "numpy.random"),
        (lambda self, x: x if self.generator.random() < 2 else -x, "self.generator"),
        (lambda self, x: x * np.random.default_rng().random(), "more than its inputs"),
    ],
)
def test_state_between_calls_is_an_error(exported, step, words):
    with pytest.raises(TraceError, match=words):
        exported(Stateful(step), (2, 3))


def keep_for_plotting(self, x):
    self.previous, self.calls = x.softmax(), x.shape[0]
    return self.previous * 2


def cache_positions(self, x):
    self.previous = nd.arange(x.shape[0]).expand_dims(1) if self.previous is None else self.previous
    return x + self.previous


def test_stored_results_that_are_not_read_again_are_allowed(exported):
    exported(Stateful(keep_for_plotting), ("N", 3))(5, 3)


def test_cache_is_not_filled_at_the_traced_size(exported):
    exported(Stateful(cache_positions), ("N", 3))(5, 3)


class Hybrid(gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def hybrid_forward(self, F, x):
        return self.function(F, x)


@pytest.mark.parametrize(
    "function",
    [
        lambda F, x: x[0] * 2,  # on a Symbol, this selects an output
        lambda F, x: x - F.mean(x, axis=1, keepdims=True),  # Symbols do not broadcast
        lambda F, x: x.reshape(x.shape[0], 2, -1),
        lambda F, x: F.contrib.cond(x.sum() > 0, lambda: x * 2, lambda: -x),
    ],
)
def test_hybrid_block_is_exported_as_it_runs_on_arrays(exported, function):
    exported(Hybrid(function), ("N", 4))(3, 4)


def test_hybrid_block_that_branches_only_on_arrays_is_an_error(exported):
    with pytest.raises(TraceError, match="a truth test"):
        exported(Hybrid(lambda F, x: -x if F is nd and x.max() > 1000 else x * 1), (2, 4))


def test_verification_compares_with_the_code_at_a_second_size(exported):
    block = Hybrid(lambda F, x: -x if F is nd and x.shape[0] > 1 else x * 1)
    with pytest.raises(mx.onnx.VerificationError, match="the Python code"):
        exported(block, ("N", 4), verify=True)


def write_to_a_column(x):
    y = x * 1
    y[:, 0][:] = 0  # a view only if there is one row
    return y


def test_write_whose_effect_depends_on_a_size_fixes_the_axis(exported):
    with pytest.raises(TraceError, match="different results for data=1,4"):
        exported(write_to_a_column, ("N", 4))


def test_caught_assertion_is_a_branch(exported):
    def function(x):
        try:
            assert x.shape[0] < 1000
        except AssertionError:
            return -x
        return x

    with pytest.raises(TraceError, match="axis N"):
        exported(function, ("N", 4))


def test_hybridized_child_is_inlined(exported):
    net = nn.Sequential()
    net.add(nn.Dense(3), Hybrid(lambda F, x: F.contrib.cond(x.sum() > 0, lambda: x * 2, lambda: -x)))
    net.initialize()
    net.hybridize()
    exported(net, ("N", 4), verify=True)(5, 4)


def test_random_operators_stay_random(tmp_path):
    import onnxruntime

    net = nn.Lambda(lambda x: x + nd.random.normal(shape=x.shape))
    path = mx.onnx.export_model(net, None, None, None, tmp_path / "a.onnx", dynamic=True, dynamic_input_shapes=[("N",)])
    (noise,) = onnxruntime.InferenceSession(path).run(None, {"data": np.zeros(5000, np.float32)})
    assert noise.std() == pytest.approx(1, abs=0.1)


def test_a_mask_whose_sum_is_a_length_gets_values_that_fit(tmp_path):
    class Reverse(gluon.Block):
        def forward(self, x, mask):
            return nd.SequenceReverse(x, mask.sum(axis=1), use_sequence_length=True)

    path = mx2onnx.export_model(Reverse(), None, [(3, 2, 1), (2, 3)], onnx_file_path=tmp_path / "m.onnx", verify=True)
    x, mask = np.arange(6, dtype=np.float32).reshape(3, 2, 1), np.array([[1, 1, 0], [1, 1, 1]], np.float32)
    assert run(path, data0=x, data1=mask)[0][..., 0].T.tolist() == [[2, 0, 4], [5, 3, 1]]
