"""Compares the tuned engine with the reference engine. Sizes are odd on purpose, to leave partial tiles and vectors."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cases import case, given, integers, normal, uniform, weight
from support.layers import (
    act,
    assert_engines_agree,
    attention,
    conv,
    cross_attention,
    deconv,
    dense,
    norm,
    residual,
    rnn,
)
from symbols.runtime.kernels.simd import depthwise, jobs, product
from symbols.runtime.tuned import planner
from symbols.runtime.tuned.rules import convolution

ACTIVATIONS = ("relu", "sigmoid", "tanh", "leaky", "rrelu", "gelu")
WINOGRAD = residual(lambda x: norm(conv(x, 37, 37, pad=(1, 1)), 37), "N,37,13,15", "tanh")

# Every node of these graphs must be handled by a rule.
TUNED = [
    *(dense(f"{rows},13", 13, width) for rows, width in zip(range(1, 10), (1, 15, 16, 17, 33, 49, 64, 65, 131))),
    dense("203,1100", 1100, 70),
    residual(lambda x: dense(x, 1100, 1100), "7,1100", "leaky"),
    conv("2,3,301", 3, 3, (5,), groups=3, pad=(2,)),
    case("Pooling", "N,5,9,21", kernel=(2, 2), pool_type="sum"),
    case("Pooling", "N,5,9,21", kernel=(3, 3), pad=(1, 1), pool_type="max"),
    case("Pooling", "N,5,9,22", kernel=(3, 3), pad=(1, 1), stride=(2, 2), pool_type="avg", pooling_convention="full"),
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
    conv(conv(conv("N,17,31,6", 17, 18, pad=(2, 1)), 18, 18, groups=18, stride=(2, 1), pad=(1, 0)), 18, 6, groups=3),
    conv(conv("N,4,200", 4, 8, (5,), pad=(2,)), 8, 8, (3,), groups=8, pad=(1,)),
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
    case("repeat", conv("N,3,H,W", 3, 19), repeats=2, axis=-1),
    case("LeakyReLU", conv("N,3,H,W", 3, 19), weight("19"), act_type="prelu"),
    act(case("broadcast_mul", "N,19,1,1", conv("N,3,H,W", 3, 19)), "sigmoid"),
    residual(lambda x: case("broadcast_mul", conv(x, 5, 5, (1, 1)), "N,5,1,1"), "N,5,H,W"),
    case("repeat", "N,T", repeats=3, axis=0),
    case("UpSampling", conv("N,3,H,W", 3, 19), scale=3, sample_type="nearest"),
    case("tile", conv("N,3,H,W", 3, 5), reps=(2, 1, 2, 1, 3)),
    case("tile", "N,T,37", reps=(2,)),
    case("Concat", "2,70,41", "1,70,41", dim=0),
    case("Concat", "N,T,1", "N,T,3", "N,T,37", dim=2),
    case("Concat", "2,4101,1", "2,4101,4", dim=2),
    case("Concat", "3,4101", "3,2048", dim=1),
    case("Concat", "1,1", "1,1", dim=1),
    case("_contrib_box_nms", uniform("N,300,6", 0, 1), topk=5),
    act(norm("N,21,H,W", 21), "relu"),
    act(norm("N,21,H,W", 21, act_type="tanh"), "relu"),
    residual(lambda x: norm(conv(x, 5, 5, (1, 1)), 5, act_type="relu"), "N,5,H,W"),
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
    case("softmax", "N,T,21", integers("N,T", -2, 23, "float32"), use_length=True),
    case("softmax", "3,5,21", case("broadcast_axis", integers("3,1", 0, 23, "int32"), axis=1, size=5), use_length=True),
    case("softmax", "2,21", given([2**32 + 3, 3], "int64"), use_length=True),
    case("softmax", "21"),
    case("elemwise_add", "4,5,21", case("broadcast_axis", "4,1,21", axis=1, size=5)),
    case("softmax", given([[0, -np.inf, 3], [-1e30, -1e30, -1e30]])),
    case("LayerNorm", uniform("N,T,37", 20, 22), weight("37"), weight("37")),
    *(case("batch_dot", "N,9,9", "N,9,9", transpose_a=a, transpose_b=b) for a in (0, 1) for b in (0, 1)),
    case("batch_dot", "N,T,9", "N,128,9", transpose_b=True),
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
    case("broadcast_mul", _SHARED, "1,4,1,1"),
    case("batch_dot", "N,1,T", "N,T,9"),
    case("batch_dot", "N,9,T", "N,T,1"),
    case("LeakyReLU", _SHARED, weight("1"), act_type="prelu"),
    case("broadcast_add", _SHARED, "N,4,1,1"),
    norm(conv("N,3,6,6", 3, 4), 4, axis=2),
    conv(act(_SHARED, "elu"), 4, 4),
    case("Flatten", case("slice_axis", _SHARED, axis=1, begin=1, end=3)),
    case("slice_like", weight("4,4,9,9"), case("_mul_scalar", _SHARED, scalar=0), axes=(2, 3)),
    case("Convolution", _FILTER, _FILTER, kernel=(3, 3), num_filter=4, no_bias=True),
    dense(case("Cast", normal("N,5", "float16"), dtype="float32"), 5, 3),
    case("exp", case("_contrib_boolean_mask", dense("6,5", 5, 3), integers("6", 0, 2))),
]


@pytest.fixture(autouse=True)
def all_threads(monkeypatch):
    monkeypatch.setattr(jobs, "_MIN_PARALLEL_BYTES", 0)


@pytest.mark.parametrize("each", TUNED, ids=lambda each: each.op)
def test_kernels_agree_with_the_reference_engine(each, monkeypatch):
    monkeypatch.setattr(planner, "_reference_call", lambda node, *_: pytest.fail(f"no rule took {node}"))
    assert_engines_agree(each)


@pytest.mark.parametrize("each", MIXED, ids=lambda each: each.op)
def test_graphs_with_untuned_nodes_agree_with_the_reference_engine(each):
    assert_engines_agree(each)


def filtered(data, channels, stride=1):
    return conv(data, channels, channels, groups=channels, pad=(1, 1), stride=(stride, stride))


def inverted_residual(data):
    return conv(act(filtered(act(norm(conv(data, 5, 83, (1, 1)), 83), "relu"), 83), "tanh"), 83, 5, (1, 1))


WITH_DEPTHWISE = [
    *(
        filtered(conv(f"2,5,{size}", 5, 70, (1, 1)), 70, stride)
        for size in ("1,1", "2,2", "1,9", "9,1", "12,7", "13,8")
        for stride in (1, 2)
    ),
    residual(inverted_residual, "N,5,23,7"),
    case("clip", filtered(conv("N,5,9,7", 5, 35, (1, 1)), 35), a_min=-0.2, a_max=0.3),
    filtered(act(conv("N,3,45,9", 3, 19, stride=(2, 2), pad=(1, 1)), "gelu"), 19),
    act(norm(filtered(act(conv("N,600,9,5", 600, 17, (1, 1)), "leaky"), 17, stride=2), 17), "leaky"),
    residual(lambda x: filtered(conv(x, 21, 21, (1, 1), bias=False), 21), "N,21,11,6", "sigmoid"),
]


@pytest.mark.parametrize("band_rows", [1, 3, 100])
@pytest.mark.parametrize("each", WITH_DEPTHWISE)
def test_convolution_runs_in_one_kernel_with_the_depthwise_layer_after_it(each, band_rows, monkeypatch):
    choose_bands, chosen = depthwise.choose_bands, []

    def choose_small_bands(shape, depth, stride):
        monkeypatch.setattr(depthwise, "_BAND_SIZE", band_rows * stride * shape[2] * (depth + product.PANEL))
        chosen.append(choose_bands(shape, depth, stride))
        return chosen[-1]

    monkeypatch.setattr(depthwise, "choose_bands", choose_small_bands)
    monkeypatch.setattr(depthwise, "_MAX_REPEATED_DEPTH", np.inf)
    monkeypatch.setattr(product, "divides_well", lambda tasks: True)
    assert_engines_agree(each)
    assert chosen
    assert None not in chosen


def test_winograd_runs_in_chunks_of_tiles(monkeypatch):
    monkeypatch.setattr(convolution, "_WINOGRAD_CHUNK_SIZE", 1)
    assert_engines_agree(WINOGRAD)


@pytest.mark.parametrize(
    ("depth", "other_reader", "is_in_place"), [(9, False, True), (9, True, False), (530, False, False)]
)
def test_a_sum_replaces_its_residual_only_if_that_is_safe(depth, other_reader, is_in_place, monkeypatch):
    multiply, shares_memory = product.multiply, []

    def record(left, right, out):
        if out.has_residual:
            shares_memory.append(np.shares_memory(out.values, out.residual))
        return multiply(left, right, out)

    monkeypatch.setattr(product, "multiply", record)
    shortcut = act(conv("N,3,H,W", 3, 70, (1, 1)), "relu")
    total = case("elemwise_add", shortcut, conv(f"N,{depth},H,W", depth, 70, (1, 1)))
    assert_engines_agree(case("_maximum", total, shortcut) if other_reader else total)
    assert set(shares_memory) == {is_in_place}


@pytest.mark.parametrize("seed", range(10))
def test_no_tensor_is_overwritten_while_it_is_needed(seed):
    rng = np.random.default_rng(seed)
    layers = [
        lambda x, y: conv(x, 6, 6, pad=(1, 1)),
        lambda x, y: conv(x, 6, 6, groups=6, pad=(1, 1)),
        lambda x, y: norm(x, 6),
        lambda x, y: act(x, "tanh"),
        lambda x, y: case("elemwise_add", x, y),
        lambda x, y: case("elemwise_add", y, conv(x, 6, 6, (1, 1))),
        lambda x, y: case("_maximum", x, y),
        lambda x, y: case("Dropout", x),
        lambda x, y: case("SwapAxis", x, dim1=1, dim2=3),
        lambda x, y: case("SliceChannel", case("Concat", x, y, dim=1), num_outputs=2)[1],
    ]
    tensors = [normal("N,6,6,6")]
    for _ in range(16):
        tensors.append(layers[rng.integers(len(layers))](tensors[-1], tensors[rng.integers(len(tensors))]))
    assert_engines_agree(tensors[-1])


@pytest.mark.slow
def test_processors_with_other_vector_widths_can_share_the_kernel_cache():
    assert_engines_agree(WINOGRAD)
    script = (
        "from runtime.test_tuned import *; from symbols.runtime.kernels.simd.processor import LANES;"
        "assert LANES == 4; assert_engines_agree(WINOGRAD)"
    )
    host = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_NUM_THREADS": "5"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | host, cwd=Path(__file__).parents[1], check=True)
