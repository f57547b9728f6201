"""Random graphs are verified as they are, and fail once a small fault is planted in one of their translations."""

import numpy as np
import pytest

import symbols as mx
from support.networks import weights_for
from symbols.symbol.symbol import graph_of

SHAPE = (2, 4, 6, 6)

# Each layer keeps the shape. `skip` is an earlier tensor.
LAYERS = [
    lambda x, skip: mx.sym.Convolution(x, kernel=(3, 3), pad=(1, 1), num_filter=4),
    lambda x, skip: mx.sym.Deconvolution(x, kernel=(3, 3), pad=(1, 1), num_filter=4, num_group=2),
    lambda x, skip: mx.sym.FullyConnected(x, num_hidden=6, flatten=False),
    lambda x, skip: mx.sym.BatchNorm(x, fix_gamma=False),
    lambda x, skip: mx.sym.InstanceNorm(x),
    lambda x, skip: mx.sym.LayerNorm(x),
    lambda x, skip: mx.sym.L2Normalization(x, mode="channel"),
    lambda x, skip: mx.sym.Pooling(x, kernel=(3, 3), pad=(1, 1), pool_type="avg"),
    lambda x, skip: mx.sym.LeakyReLU(x, act_type="gelu"),
    lambda x, skip: mx.sym.Activation(x, act_type="softrelu"),
    lambda x, skip: mx.sym.softmax(x, axis=1),
    lambda x, skip: mx.sym.tanh(x * 1e-6) * 1e6,
    lambda x, skip: mx.sym.clip(x, -1, 2),
    lambda x, skip: mx.sym.sort(x, axis=2),
    lambda x, skip: mx.sym.transpose(x, axes=(0, 1, 3, 2)),
    lambda x, skip: mx.sym.broadcast_add(x, skip),
    lambda x, skip: mx.sym.broadcast_mul(x, mx.sym.sigmoid(skip)),
    lambda x, skip: mx.sym.contrib.foreach(lambda row, state: (mx.sym.sin(row), state + 1), x, mx.sym.zeros(1))[0],
]

# Most of these hide a small error from a comparison of the outputs.
HEADS = [
    lambda x: x,
    lambda x: mx.sym.argmax(x, axis=1),
    lambda x: mx.sym.topk(x, k=2),
    lambda x: mx.sym.softmax(x * 50),
    lambda x: x > 0.1,
]

FAULTS = [
    lambda g, y: y * 1.002,
    lambda g, y: y + g.ReduceMax(g.Abs(y)) * 0.001,
    lambda g, y: g.Where(g.Equal(g.Abs(y), g.ReduceMax(g.Abs(y))), y * 0.99, y),  # only the largest element
]


@pytest.mark.parametrize("seed", range(20))
def test_planted_fault_fails_and_its_absence_is_verified(checked, plant, seed):
    rng = np.random.default_rng(seed)
    tensors = [mx.sym.var("data")]
    for layer in rng.choice(LAYERS, rng.integers(2, 8)):
        tensors.append(layer(tensors[-1], tensors[rng.integers(len(tensors))]))
    symbol = rng.choice(HEADS)(tensors[-1])
    arguments = symbol, weights_for(symbol, data=SHAPE), [SHAPE]
    report = checked(*arguments)
    assert report.status == "verified", report

    def faulty(right, g, op, *inputs):
        results = right(g, op, *inputs)
        first, *rest = results if isinstance(results, list) else [results]
        return [fault(g, first), *rest]

    fault = rng.choice(FAULTS)
    nodes = [node for node in graph_of(tensors[-1]).all_steps() if node.inputs and node.kind != "_plus_scalar"]
    plant(rng.choice(nodes).kind, faulty)
    assert checked(*arguments).status == "failed"
