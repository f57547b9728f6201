#!/usr/bin/env python3
"""Train the sample checkpoint, a small CNN that tells bars, crosses and frames apart. Run it with MXNet 1.9.1."""

from pathlib import Path

import mxnet as mx
import numpy as np

PREFIX = Path(__file__).parent.parent / "samples" / "shapes"
SIDE, MARK, EPOCHS = 24, 9, 5


def pictures(count: int, rng: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
    marks = np.zeros((3, MARK, MARK), np.float32)
    marks[:2, MARK // 2] = marks[1, :, MARK // 2] = marks[2, :: MARK - 1] = marks[2, :, :: MARK - 1] = 1
    labels = rng.randint(len(marks), size=count)
    images = rng.normal(0, 0.2, (count, 1, SIDE, SIDE)).astype(np.float32)
    for image, label, (top, left) in zip(images, labels, rng.randint(SIDE - MARK, size=(count, 2))):
        image[0, top : top + MARK, left : left + MARK] += marks[label]
    return images, labels


def network() -> mx.sym.Symbol:
    x = mx.sym.var("data")
    for layer, filters in enumerate((8, 16), 1):
        x = mx.sym.Convolution(x, kernel=(3, 3), num_filter=filters, name=f"conv{layer}")
        x = mx.sym.BatchNorm(x, fix_gamma=False, name=f"bn{layer}")
        x = mx.sym.LeakyReLU(x, act_type="prelu", name=f"prelu{layer}")
        x = mx.sym.Pooling(x, kernel=(2, 2), stride=(2, 2), global_pool=layer == 2, name=f"pool{layer}")
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=3, name="fc"), name="softmax")


if __name__ == "__main__":
    mx.random.seed(0)
    rng = np.random.RandomState(0)
    module = mx.mod.Module(network())
    training = mx.io.NDArrayIter(*pictures(2048, rng), batch_size=32)
    module.fit(training, optimizer="adam", initializer=mx.init.Xavier(), num_epoch=EPOCHS)
    print(module.score(mx.io.NDArrayIter(*pictures(512, rng), batch_size=32), "accuracy"))
    module.save_checkpoint(str(PREFIX), EPOCHS)
