"""Give a GluonCV model random weights, run it, and write weights.params, inputs.npz and outputs.npz.

check_gluoncv.py starts this with real MXNet or with `mx2onnx run`. The arguments are the model's expression and the
shape of each input.
"""

import socket
import sys

import gluoncv
import mxnet as mx
import numpy as np


def refuse_download(*args: object) -> None:
    sys.exit("the model tried to download weights")


def calibrate(block: mx.gluon.Block, inputs: tuple[mx.nd.NDArray, ...]) -> None:
    """Give a BatchNorm statistics that fit its input, as training would, so that values neither explode nor vanish."""
    if isinstance(block, mx.gluon.nn.BatchNorm):
        channels, mean_square = block.running_var.shape, float(np.square(inputs[0].asnumpy()).mean()) or 1.0
        block.running_var.set_data(mx.nd.array(mean_square * np.random.uniform(0.7, 1.4, channels)))
        block.gamma.set_data(mx.nd.array(np.random.uniform(0.6, 1.1, channels)))


def leaves(outputs: object) -> list[np.ndarray]:
    if isinstance(outputs, mx.nd.NDArray):
        return [outputs.asnumpy()]
    parts = outputs.values() if isinstance(outputs, dict) else outputs or ()
    return [leaf for part in parts for leaf in leaves(part)]


def main(model: str, *shapes: str) -> None:
    socket.getaddrinfo = socket.socket.connect = refuse_download
    np.random.seed(0)
    mx.random.seed(0)
    net = eval(model, {"gluoncv": gluoncv})
    inputs = [mx.nd.array(np.random.normal(size=[int(size) for size in shape.split(",")])) for shape in shapes]
    for name, parameter in net.collect_params().items():
        if name.endswith(("gamma", "var", "beta", "mean")):  # GluonCV gives some of these an initializer for matrices
            parameter.init = mx.init.One() if name.endswith(("gamma", "var")) else mx.init.Zero()
    net.initialize(mx.init.Xavier("gaussian", "in", 2))
    net(*inputs)
    net.apply(lambda block: block.register_forward_pre_hook(calibrate))
    outputs = leaves(net(*inputs))
    net.save_parameters("weights.params")
    names = ["data"] if len(inputs) == 1 else [f"data{index}" for index in range(len(inputs))]
    np.savez("inputs.npz", **{name: each.asnumpy() for name, each in zip(names, inputs)})
    np.savez("outputs.npz", *outputs)


if __name__ == "__main__":
    main(*sys.argv[1:])
