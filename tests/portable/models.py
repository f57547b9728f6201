"""Three models, written as Gluon models usually are."""

import math

import numpy as np

import symbols as mx
from portable import noise
from symbols import gluon
from symbols.gluon import nn, rnn


class Residual(nn.HybridBlock):
    def __init__(self, channels, stride, **kwargs):
        super().__init__(**kwargs)
        self.body = nn.HybridSequential(prefix="")
        self.body.add(nn.Conv2D(channels, 3, stride, 1, use_bias=False), nn.BatchNorm(), nn.PReLU())
        self.body.add(nn.Conv2D(channels, 3, padding=1, groups=2), nn.BatchNorm(scale=False))
        self.shortcut = nn.Conv2D(channels, 1, stride) if stride > 1 else None

    def hybrid_forward(self, F, x):
        return F.Activation(self.body(x) + (self.shortcut(x) if self.shortcut else x), act_type="relu")


class ResidualCNN(nn.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.mean = self.params.get_constant("mean", np.array([0.1, 0.2, 0.3]).reshape(1, 3, 1, 1))
            self.features = nn.HybridSequential(prefix="")
            self.features.add(nn.Conv2D(4, 3, activation="relu"), nn.MaxPool2D(3, 2, ceil_mode=True))
            for number, (channels, stride) in enumerate([(4, 1), (6, 2)], 1):
                stage = nn.HybridSequential(prefix=f"stage{number}_")
                with stage.name_scope():
                    stage.add(Residual(channels, stride, prefix=""), Residual(channels, 1, prefix=""))
                self.features.add(stage)
            self.features.add(nn.GlobalAvgPool2D(), nn.Dropout(0.5))
            self.output = nn.Dense(5)

    def hybrid_forward(self, F, x, mean):
        return self.output(self.features(F.broadcast_sub(x, mean)))


class Tagger(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.embedding = nn.Embedding(11, 5)
            self.encoder = rnn.LSTM(4, num_layers=2, layout="NTC", dropout=0.2, bidirectional=True)
            self.tags = nn.Dense(3, flatten=False)

    def hybrid_forward(self, F, words):
        return self.tags(self.encoder(self.embedding(words))).log_softmax(axis=-1)


class EncoderLayer(gluon.HybridBlock):
    def __init__(self, units, heads, **kwargs):
        super().__init__(**kwargs)
        self._heads, self._scale = heads, 1 / math.sqrt(units // heads)
        with self.name_scope():
            self.qkv = nn.Dense(3 * units, flatten=False, prefix="qkv_")
            self.projection = nn.Dense(units, flatten=False, use_bias=False)
            self.ffn = nn.HybridSequential()
            with self.ffn.name_scope():
                self.ffn.add(nn.Dense(2 * units, flatten=False), nn.GELU(), nn.Dense(units, flatten=False))
            self.norm1, self.norm2 = nn.LayerNorm(), nn.LayerNorm(epsilon=1e-12)

    def hybrid_forward(self, F, x, mask):
        query, key, value = (
            part.reshape((0, 0, self._heads, -1)).transpose((0, 2, 1, 3)).reshape((-3, 0, 0))
            for part in F.split(self.qkv(x), num_outputs=3, axis=-1)
        )
        scores = F.batch_dot(query, key, transpose_b=True) * self._scale
        weights = F.softmax(F.broadcast_add(scores, (mask.repeat(self._heads, axis=0) - 1) * 1e4))
        context = F.batch_dot(weights, value).reshape((-4, -1, self._heads, 0, 0)).swapaxes(1, 2).reshape((0, 0, -3))
        x = self.norm1(x + self.projection(context))
        return self.norm2(x + self.ffn(x))


class Transformer(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.embedding = nn.Embedding(11, 8)
            self.positions = self.params.get("positions", shape=(1, 16, 8), init=mx.init.Normal())
            self.layers = nn.HybridSequential()
            self.layers.add(EncoderLayer(8, 2), EncoderLayer(8, 2))
            self.decoder = nn.Dense(11, flatten=False, params=self.embedding.params)

    def hybrid_forward(self, F, words, lengths, positions):
        x = self.embedding(words)
        x = F.broadcast_add(x, F.slice_like(positions, x, axes=1))
        mask = F.SequenceMask(F.ones_like(words), lengths, use_sequence_length=True, axis=1).expand_dims(1)
        for layer in self.layers:
            x = layer(x, mask)
        return self.decoder(x), x.mean(axis=1)


def _words():
    return (noise(2, 6).abs() * 11).floor()


MODELS = {
    "cnn": (ResidualCNN, lambda: [noise(2, 3, 14, 12)]),
    "tagger": (Tagger, lambda: [_words()]),
    "transformer": (Transformer, lambda: [_words(), mx.nd.array([6, 4])]),
}


def build(name):
    """A model with no weights yet, and inputs for it."""
    model, inputs = MODELS[name]
    with mx.name.NameManager():
        return model(), inputs()


def run(block, inputs):
    outputs = block(*inputs)
    return [each.asnumpy() for each in (outputs if isinstance(outputs, list | tuple) else [outputs])]


def write(block, inputs, folder):
    """Save a model in each of Gluon's three ways."""
    block.save_parameters(f"{folder}/structure.params")
    block.collect_params().save(f"{folder}/prefix.params", strip_prefix=block.prefix)
    block.hybridize()
    block(*inputs)
    block.export(f"{folder}/export")


def imported(folder, inputs):
    names = ["data"] if len(inputs) == 1 else [f"data{position}" for position in range(len(inputs))]
    return gluon.SymbolBlock.imports(f"{folder}/export-symbol.json", names, f"{folder}/export-0000.params")
