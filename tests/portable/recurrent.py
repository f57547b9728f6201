"""`mx.rnn`, `gluon.contrib.rnn`, `gluon.contrib.cnn` and the modules that run recurrent graphs."""

import tempfile
import zlib

import symbols as mx
from portable import fill, noise
from portable.snippets import snippet, table
from symbols import gluon, nd, rnn, sym
from symbols.gluon.contrib import cnn
from symbols.gluon.contrib import rnn as contrib_rnn


def weights_for(graph, **shapes):
    sizes = dict(zip(graph.list_arguments(), graph.infer_shape(**shapes)[0]))
    return {name: noise(*shape, seed=zlib.crc32(name.encode())) for name, shape in sizes.items()}


def flattened(values):
    return [leaf for each in values for leaf in flattened(each)] if isinstance(values, list | tuple) else [values]


def unrolled(cell, shape=(2, 3, 4), **options):
    outputs, states = cell.unroll(3, sym.var("data"), **options)
    graph = sym.Group(flattened([outputs, states]))
    arrays = weights_for(graph, data=shape)
    results = graph.bind(mx.cpu(), arrays).forward()
    return [sorted(arrays), isinstance(outputs, list), len(states), cell.state_shape, results]


def stack(*cells):
    cell = rnn.SequentialRNNCell()
    for each in cells:
        cell.add(each)
    return cell


def two_way():
    return rnn.BidirectionalCell(rnn.LSTMCell(2, "l_"), rnn.GRUCell(2, "r_"))


IMAGES = (1, 3, 2, 4, 4)
table(
    "symbolic_cell",
    lambda row: row(),
    plain=lambda: unrolled(rnn.RNNCell(2, "relu")),
    lstm=lambda: unrolled(rnn.LSTMCell(2), merge_outputs=True),
    gru=lambda: unrolled(rnn.GRUCell(2), (3, 2, 4), layout="TNC", merge_outputs=True),
    stack=lambda: unrolled(stack(rnn.LSTMCell(4), rnn.DropoutCell(0.5), rnn.ResidualCell(rnn.GRUCell(4)), two_way())),
    two_way=lambda: unrolled(two_way(), merge_outputs=True),
    zoneout=lambda: unrolled(rnn.ZoneoutCell(rnn.GRUCell(2), 0.5, 0.5)),
    fused=lambda: unrolled(rnn.FusedRNNCell(2, 2, bidirectional=True, get_next_state=True)),
    fused_steps=lambda: unrolled(rnn.FusedRNNCell(2, mode="gru"), (3, 2, 4), layout="TNC", merge_outputs=False),
    conv=lambda: unrolled(rnn.ConvRNNCell((1, 2, 4, 4), 1, i2h_stride=(2, 2)), IMAGES),
    conv_lstm=lambda: unrolled(rnn.ConvLSTMCell((1, 2, 4, 4), 1, i2h_pad=(0, 0)), IMAGES),
    conv_gru=lambda: unrolled(rnn.ConvGRUCell((1, 2, 4, 4), 1, i2h_pad=(0, 0), h2h_dilate=(2, 2)), IMAGES),
)


@snippet
def symbolic_cell_names():
    outputs, states = rnn.LSTMCell(2).unroll(2, sym.var("data"), rnn.LSTMCell(2).begin_state(func=sym.Variable))
    return [sym.Group(outputs + states).list_outputs(), sym.Group(outputs).list_arguments()]


def through_checkpoint(mode):
    """Saves a fused cell's weights by gate, and loads them into the fused cell and into its unfused form."""
    fused = rnn.FusedRNNCell(2, 2, mode, bidirectional=True)
    graph = fused.unroll(3, sym.var("data"), merge_outputs=True)[0]
    weights = weights_for(graph, data=(1, 3, 3))
    data, results = weights.pop("data"), []
    with tempfile.TemporaryDirectory() as folder:
        rnn.save_rnn_checkpoint(fused, f"{folder}/net", 1, graph, weights, {})
        saved = nd.load(f"{folder}/net-0001.params")
        for cell in (fused, fused.unfuse()):
            loaded = rnn.load_rnn_checkpoint(cell, f"{folder}/net", 1)[1]
            graph = cell.unroll(3, sym.var("data"), merge_outputs=True)[0]
            results += graph.bind(mx.cpu(), {**loaded, "data": data}).forward()
    return [{name: array.sum() for name, array in sorted(saved.items())}, results]


table("rnn_checkpoint", through_checkpoint, lstm="lstm", gru="gru", relu="rnn_relu")


@snippet
def bucketing_module():
    def graph_for(length):
        outputs, _ = rnn.GRUCell(2).unroll(length, sym.var("data"), merge_outputs=True)
        return sym.FullyConnected(outputs, num_hidden=2, flatten=False), ["data"], None

    def run(module, length):
        shapes = [mx.io.DataDesc("data", (1, length, 2))]
        module.forward(mx.io.DataBatch([noise(1, length, 2)], bucket_key=length, provide_data=shapes))
        return [module.get_outputs()[0].copy(), module.output_shapes, module.data_names]

    module = mx.mod.BucketingModule(graph_for, 4)
    module.bind([("data", (1, 4, 2))], for_training=False)
    module.init_params(mx.init.Constant(0.2))
    results = [run(module, 2)]
    module.set_params({name: noise(*array.shape) for name, array in module.get_params()[0].items()}, {})
    results += [run(module, length) for length in (4, 2, 3)]
    with tempfile.TemporaryDirectory() as folder:
        module.save_checkpoint(f"{folder}/net", 1)
        loaded = mx.mod.BucketingModule.load(f"{folder}/net", 1, graph_for, 4)
    loaded.bind([("data", (1, 4, 2))], for_training=False)
    return [results, run(loaded, 5)]


@snippet
def module_states():
    module = mx.mod.Module(sym.var("data") + sym.var("total"), label_names=None, state_names=["total"])
    module.bind([("data", (1, 2))], for_training=False)
    module.init_params()
    module.set_states(value=1)
    for _ in range(3):
        module.forward(mx.io.DataBatch([nd.array([[1, 2]])]))
        module.set_states(module.get_outputs(merge_multi_context=False))
    return module.get_states(merge_multi_context=False)


def gluon_unrolled(row):
    cell, x = row[0](), noise(*row[1])
    cell.initialize()
    cell.unroll(3, x)
    fill(cell)
    outputs, states = cell.unroll(3, x)
    return [sorted(cell.collect_params()), sorted(cell._collect_params_with_prefix()), outputs, states]


table(
    "contrib_cell",
    gluon_unrolled,
    projection=(lambda: contrib_rnn.LSTMPCell(3, 2), (2, 3, 4)),
    dropout=(lambda: contrib_rnn.VariationalDropoutCell(gluon.rnn.GRUCell(2), 0.5), (2, 3, 4)),
    state_dropout=(lambda: contrib_rnn.VariationalDropoutCell(gluon.rnn.RNNCell(2), 0, 0.5), (2, 3, 4)),
    conv_1d=(lambda: contrib_rnn.Conv1DRNNCell((2, 5), 2, 3, 3, i2h_dilate=2), (1, 3, 2, 5)),
    conv_2d=(lambda: contrib_rnn.Conv2DLSTMCell((2, 4, 4), 1, (3, 2), 3, activation="softsign"), IMAGES),
    conv_3d=(lambda: contrib_rnn.Conv3DGRUCell((1, 2, 2, 2), 1, 3, 1, i2h_pad=1), (1, 3, 1, 2, 2, 2)),
)


@snippet
def dynamic_unroll():
    cell = gluon.rnn.LSTMCell(2, input_size=3)
    cell.initialize()
    fill(cell)
    unroll = contrib_rnn.rnn_cell.dynamic_unroll
    return [
        unroll(cell, noise(4, 2, 3), cell.begin_state(2)),
        unroll(cell, noise(2, 4, 3), cell.begin_state(2), layout="NTC", valid_length=nd.array([4, 2])),
    ]


def deformed(build):
    layer, x = build(), noise(1, 4, 4, 4)
    layer.initialize()
    layer(x)
    fill(layer)
    return [sorted(layer.collect_params()), layer(x)]


table(
    "deformable",
    deformed,
    plain=lambda: cnn.DeformableConvolution(2, 3, activation="relu", offset_use_bias=False),
    modulated=lambda: cnn.ModulatedDeformableConvolution(2, 3, 2, 1, num_deformable_group=2, use_bias=False),
)


@snippet
def encoded_sentences():
    sentences, vocabulary = rnn.encode_sentences([["a", "b", "a"], ["c"]], invalid_label=1)
    return [sentences, vocabulary, rnn.encode_sentences([["c", "a"]], vocabulary)[0]]
