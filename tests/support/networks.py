"""Small seeded models for the tests of export, verification and the command line."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import symbols as mx

SAMPLE = Path(__file__).parents[2] / "samples" / "shapes"


def weights_for(symbol, scale=0.3, **shapes):
    """Seeded values for every variable but the inputs in `shapes` and the labels."""
    rng = np.random.default_rng(0)
    arguments, _, states = symbol.infer_shape(**shapes)
    named = [*zip(symbol.list_arguments(), arguments), *zip(symbol.list_auxiliary_states(), states)]
    drawn = {
        name: rng.uniform(0.5, 2, shape) if name.endswith(("_var", "_gamma")) else rng.normal(0, scale, shape)
        for name, shape in named
        if name not in shapes and not name.endswith("label")
    }
    return {name: x.astype(np.float32) for name, x in drawn.items()}


def cnn(size=28, data=None):
    """Its dense layer takes images from `size` up to a few pixels more."""
    x = mx.sym.var("data") if data is None else data
    x = mx.sym.Convolution(x, kernel=(3, 3), num_filter=4, name="conv")
    x = mx.sym.Activation(mx.sym.BatchNorm(x, fix_gamma=False, name="bn"), act_type="relu", name="relu")
    x = mx.sym.Pooling(x, kernel=(2, 2), stride=(2, 2), pool_type="max", name="pool")
    x = mx.sym.Dropout(mx.sym.FullyConnected(x, num_hidden=8, name="fc1"), name="drop")
    symbol = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=5, name="fc2"), name="softmax")
    return symbol, (weights_for(symbol, data=(1, 3, size, size)) if size else None)


def saved(folder, symbol, weights, prefix="model", epoch=0):
    """Write a checkpoint, and return its symbol file."""
    folder.mkdir(parents=True, exist_ok=True)
    mx.model.save_checkpoint(str(folder / prefix), epoch, symbol, {k: mx.nd.array(x) for k, x in weights.items()}, {})
    return folder / f"{prefix}-symbol.json"


def run(path, **arrays):
    return onnxruntime.InferenceSession(path).run(None, arrays)


def evaluated(symbol, weights, **arrays):
    given = {name: mx.nd.array(x, dtype=x.dtype) for name, x in {**weights, **arrays}.items()}
    return [output.asnumpy() for output in symbol.eval(**given)]


def noise(*shape):
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


def interface(path, side="input"):
    """The shapes of a file's inputs or outputs by name, with a name or None for each dynamic axis."""
    infos = getattr(onnx.load(path).graph, side)
    return {x.name: [dim.dim_value or dim.dim_param or None for dim in x.type.tensor_type.shape.dim] for x in infos}
