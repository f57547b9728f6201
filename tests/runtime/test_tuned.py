"""The tuned engine, held against the plain one. Sizes are odd on purpose: they leave parts of tiles and vectors."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import symbols as mx
from cases import case, given, integers, normal, uniform, weight
from support.harness import ALL_CASES, assert_close, expected, symbol_of
from symbols.core.registry import OPERATORS
from symbols.ndarray import NDArray
from symbols.ops.random import Sampler
from symbols.runtime.reference import evaluate
from symbols.runtime.tuned import Engine, plan
from symbols.symbol.symbol import graph_of


def conv(data, inputs, outputs, kernel=(3, 3), groups=1, bias=True, **attrs):
    shape = (outputs, inputs // groups, *kernel)
    weights = [weight(normal(",".join(map(str, shape)), scale=np.prod(shape[1:]) ** -0.5)), weight(str(outputs))]
    attrs |= {"kernel": kernel, "num_filter": outputs, "num_group": groups, "no_bias": not bias}
    return case("Convolution", data, *weights[: 1 + bias], **attrs)


def deconv(data, kernel, **attrs):
    filters = weight(normal(",".join(map(str, (5, 19, *kernel))), scale=0.3))
    return case("Deconvolution", data, filters, weight("19"), kernel=kernel, num_filter=19, no_bias=False, **attrs)


def dense(data, inputs, outputs, **attrs):
    matrix = weight(normal(f"{outputs},{inputs}", scale=inputs**-0.5))
    return case("FullyConnected", data, matrix, weight(str(outputs)), num_hidden=outputs, **attrs)


def norm(data, channels, **attrs):
    statistics = [weight(str(channels)) for _ in range(3)]
    return case("BatchNorm", data, *statistics, weight(uniform(str(channels), 0.5, 2)), **attrs)


def act(data, kind):
    return case("LeakyReLU" if kind in ("leaky", "rrelu", "gelu", "elu") else "Activation", data, act_type=kind)


def rnn(mode, layers, directions, size=19, width=7, **attrs):
    rows = {"lstm": 4, "gru": 3}[mode] * size
    count = directions * rows * (width + (layers - 1) * directions * size + layers * (size + 2))
    states = [f"{layers * directions},N,{size}"] * (2 if mode == "lstm" else 1)
    attrs |= {"mode": mode, "state_size": size, "num_layers": layers, "bidirectional": directions == 2}
    return case("RNN", f"T,N,{width}", weight(normal(str(count), scale=0.3)), *states, **attrs)


def residual(layer, shape, kind="relu"):
    data = normal(shape)
    return act(case("elemwise_add", case("Dropout", layer(data)), data), kind)


def attention(projections):
    scores = case("_contrib_interleaved_matmul_selfatt_qk", projections, heads=3)
    return case("_contrib_interleaved_matmul_selfatt_valatt", projections, case("softmax", scores), heads=3)


def cross_attention(memory):
    scores = case("_contrib_interleaved_matmul_encdec_qk", "M,N,15", memory, heads=3)
    return case("_contrib_interleaved_matmul_encdec_valatt", memory, scores, heads=3)


ACTIVATIONS = ("relu", "sigmoid", "tanh", "leaky", "rrelu", "gelu")
WINOGRAD = residual(lambda x: norm(conv(x, 37, 37, pad=(1, 1)), 37), "N,37,13,15", "tanh")

# No node of these may be left to its operator.
TUNED = [
    *(dense(f"{rows},13", 13, width) for rows, width in zip(range(1, 10), (1, 15, 16, 17, 33, 49, 64, 65, 131))),
    dense("203,1100", 1100, 70),
    dense("N,3,5,7", 105, 9),
    residual(lambda x: dense(x, 601, 601, flatten=False), "T,N,601", "gelu"),
    norm(dense("N,13", 13, 21), 21, fix_gamma=False),
    dense(conv("N,3,5,5", 3, 18), 162, 5),
    *(act(dense("N,13", 13, 75), kind) for kind in ACTIVATIONS),
    *(act(normal("N,1031", scale=4), kind) for kind in ACTIVATIONS),
    *(act(given([[-1e30, -100, -1e-20, 0, 1e-3, 100, 1e30, np.nan]]), kind) for kind in ACTIVATIONS),
    conv("N,3,H,W", 3, 21, (5, 3), stride=(2, 1), pad=(2, 1)),
    conv("N,19,H,W", 19, 70, (1, 1), stride=(2, 2), bias=False),
    conv("N,19,H,W", 19, 7, dilate=(2, 3), pad=(3, 4)),
    conv("N,18,H,W", 18, 15, groups=3, pad=(1, 1)),
    conv("N,6,H,W", 6, 12, groups=6),
    conv("N,17,W", 17, 5, (3,), pad=(2,)),
    conv("N,17,D,H,W", 17, 5, (2, 3, 3), pad=(1, 0, 1), stride=(1, 2, 2)),
    conv("N,1,H,W", 1, 1),
    *(conv(f"N,{n},H,W", n, n, groups=n, pad=(1, 1), stride=(2, 1)) for n in (3, 32, 37, 83)),
    conv("N,5,2,3", 5, 5, (3, 5), groups=5, pad=(4, 4), dilate=(2, 1)),
    conv("N,5,D,H,W", 5, 5, (3, 3, 3), groups=5, pad=(1, 1, 1)),
    residual(lambda x: norm(conv(x, 21, 21, groups=21, pad=(1, 1)), 21), "N,21,H,W", "sigmoid"),
    residual(lambda x: conv(act(conv(x, 20, 34, (1, 1)), "relu"), 34, 20, groups=2, pad=(1, 1)), "N,20,H,W"),
    case("clip", norm(conv("N,3,H,W", 3, 9), 9, fix_gamma=False), a_min=-0.5, a_max=1),
    WINOGRAD,
    conv("1,32,19,18", 32, 5, pad=(0, 2)),
    act(norm(deconv("N,5,H,W", (4, 4), stride=(2, 2), pad=(1, 1)), 19), "relu"),
    deconv("N,5,H,W", (2, 5), stride=(3, 2), pad=(0, 3), adj=(2, 1)),
    deconv("N,5,W", (3,)),
    deconv("N,5,3,4,5", (2, 3, 1), stride=(2, 2, 1), target_shape=(6, 6, 4)),
    case("_contrib_AdaptiveAvgPooling2D", "N,21,H,W", output_size=1),
    case("Pad", "N,21,H,W", mode="constant", pad_width=(0, 0, 0, 0, 0, 1, 3, 2)),
    case("dot", "T,N", "67,T", transpose_a=True, transpose_b=True),
    case("_npi_matmul", "N,3,T,9", "N,3,9,M"),
    case("Concat", "N,T,1", "N,T,3", "N,T,37", dim=2),
    act(norm("N,21,H,W", 21), "relu"),
    case("elemwise_add", conv("N,3,H,W", 3, 4, (1, 1)), conv("N,5,H,W", 5, 4, (1, 1))),
    case("elemwise_add", act(conv("N,3,H,W", 3, 4, (1, 1)), "relu"), "N,4,H,W"),
    conv(case("Concat", conv("N,3,H,W", 3, 9, (1, 1)), "N,8,H,W", dim=1), 17, 3),
    *(
        case("Pooling", "N,21,H,W", kernel=(3, 2), stride=(2, 3), pad=(1, 1), pooling_convention=rounding, **kind)
        for rounding in ("valid", "full")
        for kind in ({"pool_type": "max"}, {"pool_type": "avg"}, {"pool_type": "avg", "count_include_pad": False})
    ),
    case("Pooling", "N,70,H,W", pool_type="avg", global_pool=True),
    case("softmax", normal("N,T,37", scale=30), temperature=2),
    case("softmax", "N,T,21", integers("N,T", 0, 23, "int32"), use_length=True),
    case("softmax", given([[0, -np.inf, 3], [-1e30, -1e30, -1e30]])),
    case("LayerNorm", uniform("N,T,37", 20, 22), weight("37"), weight("37")),
    *(case("batch_dot", "N,9,9", "N,9,9", transpose_a=a, transpose_b=b) for a in (0, 1) for b in (0, 1)),
    case("batch_dot", "N,2,T,530", "N,2,530,67"),
    attention(normal("T,N,45")),
    cross_attention(normal("T,N,30")),
    *(rnn(mode, *shape, state_outputs=True) for mode in ("lstm", "gru") for shape in ((1, 1), (3, 2))),
    rnn("lstm", 2, 1),
    rnn("gru", 2, 1),
]

_SHARED, _FILTER = conv("N,3,H,W", 3, 4), normal("4,4,3,3")
MIXED = [
    case("elemwise_mul", norm(_SHARED, 4), act(_SHARED, "relu")),
    case("elemwise_add", _SHARED, _SHARED),
    case("broadcast_add", _SHARED, "N,4,1,1"),
    norm(conv("N,3,6,6", 3, 4), 4, axis=2),
    conv(act(_SHARED, "elu"), 4, 4),
    case("Flatten", case("slice_axis", _SHARED, axis=1, begin=1, end=3)),
    case("slice_like", weight("4,4,9,9"), case("_mul_scalar", _SHARED, scalar=0), axes=(2, 3)),
    case("Convolution", _FILTER, _FILTER, kernel=(3, 3), num_filter=4, no_bias=True),
    dense(case("Cast", normal("N,5", "float16"), dtype="float32"), 5, 3),
    case("exp", case("_contrib_boolean_mask", dense("6,5", 5, 3), integers("6", 0, 2))),
]


def wrapped(arrays):
    return {name: NDArray(x) for name, x in arrays.items()}


def check(each):
    """At two sizes, and at each with two sets of data, on one engine."""
    graph = graph_of(symbol_of(each))
    engine = Engine(graph)
    weights = {name: NDArray(x) for name, x in each.arrays(0).items() if each.variables()[name].saved}
    for run in each.runs:
        first = each.arrays(run)
        second = {name: x if name in weights else np.flip(x) for name, x in first.items()}
        for arrays in first, second:
            for got, want in zip(engine.run(wrapped(arrays) | weights), evaluate(graph, arrays), strict=True):
                assert_close(got, want)


@pytest.mark.parametrize("each", TUNED, ids=lambda each: each.op)
def test_kernels_agree_with_the_plain_engine(each, monkeypatch):
    monkeypatch.setattr(plan, "_run_plain", lambda node, *_: pytest.fail(f"no rule took {node}"))
    check(each)


@pytest.mark.parametrize("each", MIXED, ids=lambda each: each.op)
def test_what_cannot_be_fused_or_tuned_agrees_too(each):
    check(each)


@pytest.mark.parametrize("seed", range(10))
def test_no_tensor_is_overwritten_while_it_is_needed(seed):
    rng = np.random.default_rng(seed)
    layers = [
        lambda x, y: conv(x, 6, 6, pad=(1, 1)),
        lambda x, y: conv(x, 6, 6, groups=6, pad=(1, 1)),
        lambda x, y: norm(x, 6),
        lambda x, y: act(x, "tanh"),
        lambda x, y: case("elemwise_add", x, y),
        lambda x, y: case("_maximum", x, y),
        lambda x, y: case("Dropout", x),
        lambda x, y: case("SwapAxis", x, dim1=1, dim2=3),
        lambda x, y: case("SliceChannel", case("Concat", x, y, dim=1), num_outputs=2)[1],
    ]
    tensors = [normal("N,6,6,6")]
    for _ in range(16):
        tensors.append(layers[rng.integers(len(layers))](tensors[-1], tensors[rng.integers(len(tensors))]))
    check(tensors[-1])


@pytest.fixture
def bound():
    each = dense(act(norm(conv("2,3,5,5", 3, 4), 4, fix_gamma=False), "tanh"), 36, 3)
    symbol, arrays = symbol_of(each), wrapped(each.arrays(0))
    return symbol, symbol.bind(mx.cpu(), arrays, aux_states=arrays)


def assert_up_to_date(symbol, executor):
    (want,) = symbol.eval(**executor.arg_dict, **executor.aux_dict)
    assert_close(executor.forward()[0].asnumpy(), want.asnumpy())


def test_every_array_can_be_rewritten_after_bind(bound):
    symbol, executor = bound
    for arrays in executor.arg_dict, executor.aux_dict:
        for name, array in arrays.items():
            assert_up_to_date(symbol, executor)
            array *= 2
            assert_up_to_date(symbol, executor)
            array[0:1][:] = 0.5
            assert_up_to_date(symbol, executor)
            for factor in 2, 3, 4:  # a new array may take the address of one that is gone
                arrays[name] = array * factor
                assert_up_to_date(symbol, executor)


def test_new_data_needs_no_new_plan(bound, monkeypatch):
    symbol, executor = bound
    executor.forward()
    monkeypatch.setattr(plan.Plan, "__init__", lambda *_: pytest.fail("it planned again"))
    executor.forward(x0=mx.nd.ones((2, 3, 5, 5)))
    assert_up_to_date(symbol, executor)


def test_a_run_overwrites_the_outputs_of_the_last_as_in_mxnet(bound):
    symbol, executor = bound
    (output,) = executor.forward()
    kept = output.copy()
    executor.arg_dict["x1"][:] = 0.25
    (later,) = executor.forward()
    assert np.array_equal(output.asnumpy(), later.asnumpy())
    assert not np.allclose(output.asnumpy(), kept.asnumpy())
    later[:] = 0
    assert_up_to_date(symbol, executor)


def test_sampling_is_not_folded():
    executor = (mx.sym.random.uniform(shape=(9,)) + 1).bind(mx.cpu(), {})
    assert not np.array_equal(executor.forward()[0].asnumpy(), executor.forward()[0].asnumpy())


def test_a_deep_chain_runs_in_two_buffers():
    chain = mx.sym.var("x")
    for _ in range(1500):
        chain = mx.sym.relu(chain + 1)
    engine = Engine(graph_of(chain))
    assert engine.run({"x": mx.nd.zeros(5)})[0].tolist() == [1500] * 5
    assert len(engine._plan._pool._blocks) == 2


SHAPE_READERS = {op.name for op in OPERATORS.values() if op.shape_inputs and not issubclass(op, Sampler)}
NAMED = {*plan._RULES, *plan._VIEWS, *SHAPE_READERS}


def test_tables_use_each_operator_s_own_name():
    assert {OPERATORS[name].name for name in NAMED} == NAMED


@pytest.mark.parametrize("name", sorted(NAMED))
def test_operators_with_special_treatment_give_what_mxnet_does(name):
    for family, each in ALL_CASES:
        if OPERATORS[each.kind].name == name:
            results = Engine(graph_of(symbol_of(each))).run(wrapped(each.arrays(0)))
            for got, want in zip(results, expected(family, each, 0), strict=True):
                assert_close(got, want, each.tolerance)


def test_a_host_with_narrow_vectors_and_many_threads_can_share_the_cache():
    check(WINOGRAD)
    script = (
        "from runtime import test_tuned; from symbols.runtime.kernels.simd.processor import LANES;"
        "assert LANES == 4; test_tuned.check(test_tuned.WINOGRAD)"
    )
    host = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_NUM_THREADS": "5"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | host, cwd=Path(__file__).parents[1], check=True)


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    shutil.copytree(Path(mx.__file__).parent, tmp_path / "symbols", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even root, whom permissions do not.
    for package in [tmp_path, *(each.parent for each in tmp_path.rglob("__init__.py"))]:
        (package / "__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "__pycache__"))
    script = (
        f"import symbols as mx; assert mx.__file__.startswith({str(tmp_path)!r});"
        "assert mx.sym.relu(mx.sym.var('x')).bind(mx.cpu(), [mx.nd.array([-1, 2])]).forward()[0].sum() == 2"
    )
    subprocess.run([sys.executable, "-c", script], env=os.environ | nowhere, cwd=tmp_path, check=True)
