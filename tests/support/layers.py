"""Layers with random weights, as cases, and a comparison of the tuned engine with the reference engine."""

import numpy as np

from cases import case, normal, uniform, weight
from support.harness import assert_close, symbol_of
from symbols.executor import Runner
from symbols.ndarray import NDArray
from symbols.runtime.reference import evaluate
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


def wrapped(arrays):
    return {name: NDArray(x) for name, x in arrays.items()}


def assert_engines_agree(each):
    """Run one tuned engine at two sizes, with two sets of data for each."""
    graph = graph_of(symbol_of(each))
    run = Runner(graph)
    weights = {name: NDArray(x) for name, x in each.arrays(0).items() if each.variables()[name].saved}
    for size in each.runs:
        first = each.arrays(size)
        second = {name: x if name in weights else np.flip(x) for name, x in first.items()}
        for arrays in first, second:
            for got, want in zip(run(wrapped(arrays) | weights), evaluate(graph, arrays), strict=True):
                assert_close(got.asnumpy(), want)
