"""Small uses of the interface, by name. Each has to give what it gave on MXNet."""

import copy
from collections import namedtuple

import numpy as np

import symbols as mx
from portable import fill, noise
from symbols import gluon, nd, sym
from symbols.gluon import nn, rnn
from symbols.gluon.contrib import nn as contrib_nn

SNIPPETS = {}


def snippet(function):
    SNIPPETS[function.__name__] = function
    return function


def table(prefix, run, **rows):
    SNIPPETS.update({f"{prefix}_{name}": lambda row=row: run(row) for name, row in rows.items()})


def run(name):
    with mx.name.NameManager():
        return SNIPPETS[name]()


def counting(*shape):
    return nd.arange(int(np.prod(shape))).reshape(shape)


# Arrays

table(
    "array",
    lambda row: row(counting(2, 3, 2)),
    basic_index=lambda a: [a[1], a[-1, 2], a[0, 1, 1], a[:, 1:], a[..., 0], a[None, 1], a[::-1, ::2], a[1][0][0]],
    fancy_index=lambda a: [a[nd.array([1, 0])], a[[0, 1], [2, 0]], a[:, np.array([2, 2])], a[0, nd.array([1]), :]],
    arithmetic=lambda a: [a + a[0], 2 - a, a * 0.5, 6 / (a + 1), a % 5, 7 % (a + 1), a**2, 2**a, -a, abs(a - 4)],
    numpy_scalars=lambda a: [np.float32(2) * a, a + np.int64(1), a.astype("int32") / 2, a * True],
    comparison=lambda a: [a > 3, a >= a[1], a > 3, a == 4, a != a[0], a <= 2, bool(a[0, 0, 1] == 1)],
    wrappers=lambda a: [nd.maximum(a, 4), nd.minimum(4, a), nd.lesser(3, a), nd.logical_or(a, 0), nd.maximum(2, 3)],
    reshapes=lambda a: [a.reshape(0, -1), a.reshape((-3, 0)), a.reshape(shape=(-1, 0), reverse=True), a.flatten()],
    methods=lambda a: [a.sum(axis=1), a.max(), a.T, a.clip(1, 5), a.argmax(1), a.transpose((1, 0, 2)), a.flip(0)],
    broadcasts=lambda a: [a[0].broadcast_to((2, 3, 2)), a[:1].broadcast_like(a), a.expand_dims(0).squeeze()],
    splits=lambda a: [nd.split(a, 3), nd.split(a, 1), nd.split_v2(a, (1,), axis=1), a.split_v2(2, squeeze_axis=True)],
    histograms=lambda a: [*nd.histogram(a, 3, (1, 7)), *nd.histogram(a, nd.array([0, 5, 6]))],
    joins=lambda a: [nd.concat(a, a, dim=0), nd.stack(a, a), nd.concatenate([a, a], 2), nd.moveaxis(a, 0, 2)],
    facts=lambda a: [a.shape, a.ndim, a.size, a.dtype, len(a), str(a.context), a.sum().asscalar(), list(a[0, 0])],
    text=lambda a: repr(a[0]),
    types=lambda a: [a.astype(np.uint8), nd.cast(a, "float16"), nd.one_hot(a[0, 0], 3, dtype=np.int32)],
    namespaces=lambda a: [
        nd.linalg.gemm2(a, a, False, True),
        nd.contrib.div_sqrt_dim(a),
        nd._internal._plus_scalar(a, 2),
    ],
    images=lambda a: nd.image.to_tensor(a.astype("uint8")),
    tests=lambda a: [nd.contrib.isnan(a / a), nd.contrib.isinf(1 / a), nd.contrib.isfinite(1 / a)],
    none_is_a_value=lambda a: [nd.sort(-a, axis=None), nd.slice_axis(a, 1, 1, None), nd.slice(a, (None, 1), (1, None))],
    devices=lambda a: gluon.utils.split_and_load(a, [mx.cpu(0), mx.cpu(1)]),
)


@snippet
def creation():
    made = [nd.zeros(2), nd.ones((1, 2), mx.cpu(), "int32"), nd.full((2,), 7), nd.eye(2, 3, 1), nd.linspace(0, 1, 3)]
    made += [nd.arange(3), nd.arange(1, 5, 2, repeat=2, dtype="int64"), nd.array(np.arange(2)), nd.array(made[1])]
    return made


@snippet
def samplers():
    draws = [mx.random.uniform(0, 1, (2, 3)), nd.random.normal(shape=4, dtype="float64"), nd.random.randn(2, 1)]
    draws += [nd.random.randint(0, 5, 3), nd.random.uniform(), nd.random.uniform(nd.zeros(2), nd.ones(2), shape=3)]
    draws += [nd.random.multinomial(nd.ones((2, 4)) / 4), nd.random.exponential(2, (2,))]
    draws += [nd.random.poisson(nd.ones(2), 3), nd.random.normal(0, 1, 2, "float64", mx.cpu())]
    return [(each.shape, each.dtype) for each in draws]


@snippet
def hints_hold_their_places():
    image = noise(1, 1, 4, 4)
    return [
        nd.Convolution(image, noise(1, 1, 3, 3), None, (3, 3), (1, 1), (1, 1), (0, 0), 1, 1, 1024, True),
        nd.Pooling(image, (2, 2), "avg", False, False, "valid", (2, 2)),
        nd.random_uniform(0, 1, (2,), mx.cpu(), "float64").dtype,
    ]


@snippet
def assignment():
    a = counting(4, 3)
    a[0] = 9
    a[1, 1:] = nd.array([7, 8])
    a[nd.array([2, 3]), nd.array([0, 1])] = -1
    a[:, 2] *= 2
    a[3, 0] += 0.5
    alias = a
    alias **= 2
    nd.relu(a[2], out=a[1])
    nd.ones(3).copyto(a[3])
    return a


@snippet
def views():
    """Which results share their memory with the array."""
    derivations = [lambda a: a.reshape(-1), lambda a: nd.reshape(a, (-1,)), lambda a: a[1], lambda a: a[:1]]
    derivations += [lambda a: a[:, 1], lambda a: a[1, 1:], lambda a: a[1, 1], lambda a: a.detach(), nd.identity]
    derivations += [lambda a: a.flatten(), lambda a: a.flatten(inplace=True), lambda a: a.T, lambda a: a[[0]]]
    derivations += [lambda a: a.astype("float32"), lambda a: a.astype("float32", copy=False), copy.copy, nd.array]
    shared = []
    for derive in derivations:
        a = nd.ones((2, 3))
        derive(a)[:] = 0
        shared.append(bool(a.min() == 0))
    return shared


# Symbols


def _classifier():
    x = sym.Convolution(sym.Variable("data"), kernel=(3, 3), num_filter=2, name="conv")
    x = sym.LeakyReLU(sym.BatchNorm(x, fix_gamma=False), act_type="prelu")
    return sym.SoftmaxOutput(sym.FullyConnected(sym.Dropout(x), num_hidden=3, no_bias=True), name="softmax")


table(
    "symbol",
    lambda row: row(sym.var("x")),
    arithmetic=lambda x: sym.Group([-(x + x - 1) * 2 / x**2 % 3, 2 - x, 1 / x, 2**x, x * x - x, abs(x) > 1, x == x]),
    wrappers=lambda x: sym.Group(
        [sym.maximum(x, right=1), sym.minimum(x, x), sym.pow(x, exp=x), sym.zeros(2), sym.arange(3)]
    ),
    methods=lambda x: x.reshape((1, -1)).astype("int32").flatten().flip(1).sum(axis=1).expand_dims(0),
    namespaces=lambda x: sym.linalg.gemm2(sym.contrib.div_sqrt_dim(x), sym.random.uniform(shape=(2, 2))),
    variadic=lambda x: sym.add_n(sym.Concat(x, x), sym.UpSampling(x, scale=2, sample_type="bilinear", num_filter=1)),
    outputs=lambda x: [
        (parts := sym.split(x, 3)),
        len(parts),
        parts[1],
        parts[1:],
        parts["split0_output2"],
        parts.name,
    ],
    children=lambda x: [(x + x * 2).get_children(), x.get_children(), repr(x), sym.Group([x, x + 1]).name],
    composition=lambda x: sym.FullyConnected(sym.var("y"), num_hidden=2)(y=x + 1, name="renamed"),
    copies=lambda x: copy.deepcopy(sym.relu(x, name="r")),
    eval=lambda x: sym.Group([x * 2, x]).eval(x=counting(2)),
)
table(
    "classifier",
    lambda row: row(_classifier()),
    nodes=lambda net: [net, net.get_internals(), net.get_internals()["conv_output"]],
    inputs=lambda net: [net.list_inputs(), net.list_arguments(), net.list_auxiliary_states()],
    shapes=lambda net: net.infer_shape(data=(2, 1, 5, 4)),
    partial_shapes=lambda net: net.get_internals()["conv_output"].infer_shape_partial(data=(0, 3, 5, 5)),
    types=lambda net: net.get_internals()["conv_output"].infer_type(data="float64"),
)


@snippet
def scopes():
    with mx.AttrScope(ctx_group="a"), mx.name.Prefix("stage_"):
        x = sym.var("x", shape=(1, 2), lr_mult=2, dtype="float16", __layout__="NC")
        y = sym.FullyConnected(sym.relu(x), num_hidden=2, name="fc", attr={"wd_mult": "0"})
    y._set_attr(mirror_stage="True")
    return [
        y,
        x.list_attr(),
        y.attr("ctx_group"),
        y.attr("__mirror_stage__"),
        y.attr_dict()["stage_fc_bias"]["__wd_mult__"],
    ]


def _weights(net, **shapes):
    arguments, _, states = net.infer_shape(**shapes)
    named = zip((net.list_arguments(), net.list_auxiliary_states()), (arguments, states))
    return [
        {name: noise(*shape).abs() for name, shape in zip(*each) if name not in ("data", "softmax_label")}
        for each in named
    ]


@snippet
def executors():
    net = _classifier()
    executor = net.simple_bind(mx.cpu(), grad_req="null", data=(2, 1, 5, 4))
    executor.copy_params_from(*_weights(net, data=(2, 1, 5, 4)))
    results = [executor.forward(data=noise(2, 1, 5, 4))[0].copy()]
    executor.arg_dict["conv_weight"][1] *= -1
    results.append(executor.forward(is_train=False)[0].copy())
    smaller = executor.reshape(data=(1, 1, 5, 4), softmax_label=(1,))
    listed = net.bind(mx.cpu(), executor.arg_arrays, aux_states=executor.aux_arrays)
    return [results, smaller.forward(data=noise(1, 1, 5, 4)), listed.forward(), list(listed.output_dict)]


@snippet
def modules():
    net = _classifier()
    module = mx.mod.Module(net, context=mx.cpu())
    module.bind([("data", (2, 1, 5, 4))], [mx.io.DataDesc("softmax_label", (2,))], for_training=False)
    module.set_params(*_weights(net, data=(2, 1, 5, 4)))
    results = [module.output_shapes, module.predict(mx.io.NDArrayIter(noise(3, 1, 5, 4), nd.zeros(3), batch_size=2))]
    module.forward(namedtuple("Batch", "data label")([noise(2, 1, 5, 4)], None))
    results.append(module.get_outputs()[0].copy())
    module.forward(mx.io.DataBatch([noise(1, 1, 5, 4)], [nd.zeros(1)]))
    return [results, module.get_outputs(), module.get_params()]


@snippet
def binding_a_cut_graph():
    features = sym.FullyConnected(sym.var("data"), num_hidden=2, name="fc")
    module = mx.mod.Module(features, label_names=None)
    module.bind(for_training=False, data_shapes=[("data", (1, 3))], label_shapes=module._label_shapes)
    module.init_params(mx.init.One())
    executor = features.simple_bind(mx.cpu(), data=(1, 3), softmax_label=(1,))
    return [module.predict(noise(1, 3)), executor.arg_dict]


@snippet
def hidden_outputs_number_the_visible_one():
    return sym.contrib.box_nms(sym.var("boxes")).list_outputs()


@snippet
def module_defaults():
    module = mx.mod.Module(_classifier())
    module.bind([("data", (1, 1, 3, 3))], [("softmax_label", (1,))])
    module.init_params(mx.init.Constant(3))
    return module.get_params()


# Gluon


def exercise(make, *inputs, graph=True):
    """A block's weights under both kinds of name, its results before and after hybridizing, and its graph."""
    block = make()
    block.initialize(force_reinit=True)
    block(*inputs)
    fill(block)
    names = [[(name, each.shape) for name, each in block.collect_params().items()]]
    names.append(sorted(block._collect_params_with_prefix()))
    eager = block(*inputs)
    block.hybridize()
    return [names, eager, block(*inputs), block(*(sym.var(f"x{i}") for i in range(len(inputs)))) if graph else None]


def _holding(container, *blocks):
    container.add(*blocks)
    return container


table(
    "layer",
    lambda row: exercise(row[0], noise(*row[1:])),
    dense=(lambda: nn.Dense(2, "tanh"), 2, 2, 2),
    dense_last=(lambda: nn.Dense(2, use_bias=False, flatten=False, in_units=3), 1, 2, 3),
    conv1=(lambda: nn.Conv1D(2, 2, 2, 1, activation="relu"), 1, 2, 4),
    conv2=(lambda: nn.Conv2D(2, (2, 1), dilation=2, groups=2), 1, 4, 4, 2),
    conv3=(lambda: nn.Conv3D(1, 2, in_channels=2), 1, 2, 2, 3, 2),
    deconv1=(lambda: nn.Conv1DTranspose(2, 2, 2, 0, 1), 1, 3, 2),
    deconv2=(
        lambda: nn.Conv2DTranspose(2, 3, strides=2, padding=1, output_padding=1, groups=2, in_channels=4),
        1,
        4,
        2,
        1,
    ),
    max1=(lambda: nn.MaxPool1D(2, None, 0, "NCW", True), 1, 1, 5),
    max2=(lambda: nn.MaxPool2D(3, 2, 1), 1, 1, 4, 4),
    max3=(lambda: nn.MaxPool3D(2, None, 0, True), 1, 1, 3, 2, 2),
    avg1=(lambda: nn.AvgPool1D(3, 1, 1, count_include_pad=False), 1, 1, 3),
    avg2=(lambda: nn.AvgPool2D(2, 2, 0, True, layout="NHWC"), 1, 3, 3, 2),
    avg3=(nn.AvgPool3D, 1, 1, 2, 2, 4),
    global_max=(nn.GlobalMaxPool1D, 1, 2, 3),
    global_avg=(nn.GlobalAvgPool3D, 1, 2, 2, 1, 2),
    reflection=(lambda: nn.ReflectionPad2D(1), 1, 1, 2, 2),
    batch_norm=(lambda: nn.BatchNorm(axis=-1, scale=False), 2, 1, 3),
    batch_norm_relu=(nn.BatchNormReLU, 1, 2, 2, 2),
    sync_batch_norm=(lambda: contrib_nn.SyncBatchNorm(num_devices=1, epsilon=0.1), 1, 2, 2, 1),
    instance_norm=(lambda: nn.InstanceNorm(axis=2), 1, 3, 2),
    layer_norm=(lambda: nn.LayerNorm(axis=1), 1, 3, 2),
    group_norm=(lambda: nn.GroupNorm(2), 1, 4, 2),
    activations=(lambda: _holding(nn.HybridSequential(), nn.ELU(2), nn.SELU(), nn.Swish(2), nn.LeakyReLU(0.1)), 1, 4),
    prelu=(lambda: nn.PReLU(in_channels=2), 2, 2),
    reshaping=(
        lambda: _holding(nn.HybridSequential(), nn.Dropout(0), nn.Flatten(), nn.Activation("softsign")),
        1,
        2,
        2,
    ),
    lambdas=(lambda: _holding(nn.HybridSequential(), nn.HybridLambda("tanh"), nn.HybridLambda(lambda F, x: x * 2)), 2),
    concurrent=(lambda: _holding(contrib_nn.HybridConcurrent(1), nn.Dense(1), contrib_nn.Identity()), 1, 2),
    sliced=(lambda: _holding(nn.HybridSequential(), nn.Dense(1), nn.Dense(2), nn.Dense(3))[1:], 1, 2),
)
table(
    "block",
    lambda row: exercise(row[0], noise(*row[1:]), graph=False),
    sequential=(lambda: _holding(nn.Sequential(), nn.Dense(2), nn.Lambda("tanh"), nn.Lambda(lambda x: x[0])), 2, 2),
    concurrent=(lambda: _holding(contrib_nn.Concurrent(), nn.Dense(1), nn.Lambda(abs)), 1, 2),
    shuffle1=(lambda: contrib_nn.PixelShuffle1D(2), 1, 4, 2),
    shuffle2=(lambda: contrib_nn.PixelShuffle2D((2, 3)), 1, 12, 2, 2),
    shuffle3=(lambda: contrib_nn.PixelShuffle3D((2, 3, 2)), 1, 12, 2, 1, 2),
)
table(
    "fused",
    lambda make: exercise(make, noise(3, 2, 3)),
    rnn=lambda: rnn.RNN(2, 2),
    gru=lambda: rnn.GRU(2, layout="NTC", bidirectional=True),
    lstm=lambda: rnn.LSTM(2, input_size=3),
    projected=lambda: rnn.LSTM(3, 2, projection_size=2, input_size=3),
)


@snippet
def fused_states():
    layer = rnn.LSTM(2, bidirectional=True)
    states = [each + 0.5 for each in layer.begin_state(batch_size=1)]
    return [layer.state_info(1), exercise(lambda: layer, noise(2, 1, 3), states, graph=False)]


class Around(nn.HybridBlock):
    """A hybrid block that runs `function(F, child, *inputs)`."""

    def __init__(self, function, make_child=contrib_nn.Identity):
        super().__init__()
        self._function = function
        with self.name_scope():
            self.child = make_child()

    def hybrid_forward(self, F, *inputs):
        return self._function(F, self.child, *inputs)


def _stack(container, *cells):
    for cell in cells:
        container.add(cell)
    return container


def _unrolled(make):
    def unroll(F, cell, x, lengths):
        listed = cell.unroll(3, list(F.split(x, 3, squeeze_axis=True)), layout="TNC", merge_outputs=False)
        return cell.unroll(3, x, merge_outputs=True, valid_length=lengths), listed

    return exercise(lambda: Around(unroll, make), noise(2, 3, 2), nd.array([3, 2]), graph=False)


table(
    "cell",
    _unrolled,
    rnn=lambda: rnn.RNNCell(2, "relu"),
    lstm=lambda: rnn.LSTMCell(2, activation="softsign"),
    gru=lambda: rnn.GRUCell(2),
    bidirectional=lambda: rnn.BidirectionalCell(rnn.LSTMCell(1), rnn.GRUCell(2)),
    residual=lambda: rnn.ResidualCell(rnn.GRUCell(2)),
    zoneout=lambda: rnn.ZoneoutCell(rnn.RNNCell(2), 0.5, 0.5),
    stack=lambda: _stack(rnn.HybridSequentialRNNCell(), rnn.LSTMCell(2), rnn.DropoutCell(0.5), rnn.GRUCell(1)),
)


@snippet
def cell_step():
    stack = _stack(rnn.SequentialRNNCell(), rnn.ResidualCell(rnn.LSTMCell(2)), rnn.RNNCell(1))
    return exercise(lambda: stack, noise(1, 2), stack.begin_state(batch_size=1, func=nd.ones), graph=False)


def _scan(F, dense, x, first):
    outside = first * 2
    return F.contrib.foreach(lambda item, states: (dense(item) + outside, [states[0] + item]), x, [first])


def _nested(F, _, x, first):
    def row(item, total):
        return F.contrib.foreach(lambda each, inner: (each + F.sum(first, axis=0), inner + each), item, total)

    return F.contrib.foreach(row, x, F.sum(first, axis=0))


def _count(F, _, x, first):
    step = F.sum(F.abs(x)) / 4
    zero = F.zeros(1)
    outputs, variables = F.contrib.while_loop(
        lambda i, total: i < 2, lambda i, total: ([total], [i + 1, total + step]), [zero, zero + 1], max_iterations=4
    )
    return F.slice_axis(outputs[0], axis=0, begin=0, end=2), variables, first + 0


def _branch(F, _, x, first):
    return [F.contrib.cond(F.sum(x) * sign > 0, lambda: first * 2, lambda: F.relu(first)) for sign in (1, -1)]


table(
    "flow",
    lambda row: exercise(lambda: Around(*row), noise(3, 2, 2), noise(2, 2), graph=False),
    foreach=(_scan, lambda: nn.Dense(2)),
    nested=(_nested,),
    while_loop=(_count,),
    cond=(_branch,),
)


@snippet
def sharing():
    first = nn.Dense(2, in_units=2, prefix="first_")
    net = _holding(nn.HybridSequential(), first, nn.Dense(2, params=first.collect_params()))
    return [exercise(lambda: net, noise(1, 2)), list(net.collect_params(".*bias")), net[1].name]


@snippet
def features():
    net = _holding(nn.HybridSequential(), nn.Dense(3, "relu"), nn.BatchNorm(), nn.Dense(1))
    exercise(lambda: net, noise(2, 2))
    internals = net(data := sym.var("data")).get_internals()
    outputs = [internals["dense0_relu_fwd_output"], internals["batchnorm0_fwd_output"]]
    return exercise(lambda: gluon.SymbolBlock(outputs, data, net.collect_params()), noise(2, 2))


@snippet
def casting():
    net = _holding(nn.HybridSequential(), nn.Dense(2, in_units=2), nn.BatchNorm(in_channels=2))
    net.initialize(mx.init.One())
    net.cast("float16")
    halves = [each.data().dtype for each in net.collect_params().values()]
    net.cast("float64")
    return [halves, net(noise(1, 2).astype("float64"))]


@snippet
def hooks():
    net, seen = _holding(nn.HybridSequential(), nn.Flatten(), nn.Activation("relu")), []
    before = net[0].register_forward_pre_hook(lambda block, inputs: seen.append((block.name, inputs[0].shape)))
    net.apply(lambda each: each.register_forward_hook(lambda block, _, output: seen.append((block.name, output.shape))))
    net(noise(1, 2, 2))
    before.detach()
    net(noise(1, 3))
    return seen


@snippet
def initializers():
    class Ramp(mx.init.Initializer):
        def _init_weight(self, name, arr):
            arr[:] = counting(*arr.shape)

    rows = [("ones", 2), (mx.init.Constant(nd.array([1, 2])), (2, 2)), (mx.init.LSTMBias(2), 8), (Ramp(), 3)]
    rows += [(mx.init.Bilinear(), (1, 1, size, size)) for size in (3, 4, 6)]
    parameters = [gluon.Parameter("bias", shape=shape, init=init) for init, shape in rows]
    for parameter in parameters:
        parameter.initialize()
    return [[each.data() for each in parameters], mx.init.Xavier().dumps(), mx.init.MSRAPrelu().dumps()]
