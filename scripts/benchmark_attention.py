#!/usr/bin/env python3
"""Time a BERT-base encoder in onnxruntime with and without the attention pass. Prints a Markdown table."""

import argparse
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import onnxruntime

import symbols as mx
from mx2onnx import export_model
from mx2onnx.exporter import passes

WIDTH, HEADS = 768, 12
SIZES = [(1, 128), (8, 128), (1, 512)]


def encoder(layers: int) -> mx.sym.Symbol:
    """The layers of GluonNLP's BERT, on embeddings of shape (time, batch, width)."""
    x, lengths = mx.sym.var("data"), mx.sym.var("lengths")
    steps = mx.sym.zeros_like(mx.sym.contrib.arange_like(x, axis=0))
    lengths = mx.sym.broadcast_add(mx.sym.repeat(lengths, HEADS).reshape((-1, 1)), steps.reshape((1, -1)))

    def dense(data: mx.sym.Symbol, width: int) -> mx.sym.Symbol:
        return mx.sym.FullyConnected(data, num_hidden=width, flatten=False)

    for _ in range(layers):
        projections = dense(x, 3 * WIDTH)
        scores = mx.sym.contrib.interleaved_matmul_selfatt_qk(projections, heads=HEADS)
        weights = mx.sym.softmax(scores, lengths.astype("int32"), use_length=True)
        context = mx.sym.contrib.interleaved_matmul_selfatt_valatt(projections, weights, heads=HEADS)
        x = mx.sym.LayerNorm(x + dense(context, WIDTH))
        x = mx.sym.LayerNorm(x + dense(mx.sym.LeakyReLU(dense(x, 4 * WIDTH), act_type="gelu"), WIDTH))
    return x


def open_session(symbol: mx.sym.Symbol, weights: dict[str, np.ndarray], opset: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    shapes = {"data": ("T", "N", WIDTH), "lengths": ("N",)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        export_model(
            symbol, weights, None, "float32", path, dynamic=True, dynamic_input_shapes=shapes, opset_version=opset
        )
        return onnxruntime.InferenceSession(path, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=25)
    args = parser.parse_args()

    symbol, random = encoder(args.layers), np.random.default_rng(0)
    shapes = dict(zip(symbol.list_arguments(), symbol.infer_shape(data=(1, 1, WIDTH), lengths=(1,))[0]))
    del shapes["data"], shapes["lengths"]
    weights = {name: random.standard_normal(shape, np.float32) * 0.02 for name, shape in shapes.items()}
    with mock.patch.object(passes, "fuse_attention"):
        sessions = [open_session(symbol, weights, 17)]
    sessions += [open_session(symbol, weights, opset) for opset in (17, 23)]

    print("| batch | tokens | opset 17 | opset 23 |\n|---|---|---|---|")
    for batch, tokens in SIZES:
        data = random.standard_normal((tokens, batch, WIDTH), np.float32)
        feed = {"data": data, "lengths": np.full(batch, tokens, np.float32)}
        fastest = [np.inf] * len(sessions)
        for _ in range(args.repeats):
            for index, session in enumerate(sessions):
                start = time.thread_time()
                session.run(None, feed)
                fastest[index] = min(fastest[index], time.thread_time() - start)
        print(f"| {batch} | {tokens} | {fastest[1] / fastest[0]:.2f} | {fastest[2] / fastest[0]:.2f} |")


if __name__ == "__main__":
    main()
