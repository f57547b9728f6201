"""Gives GluonCV models random weights and runs them, for check_gluoncv.py. It runs on MXNet or under `mx2onnx run`.

Each line of input is JSON: a folder, the model's expression, and the shapes of its inputs by name. The worker writes
weights.params, inputs.npz and outputs.npz to the folder, and answers with an error message or with null.
"""

import contextlib
import json
import socket
import sys
import warnings

import gluoncv
import mxnet as mx
import numpy as np


def refuse_download(*args: object) -> None:
    raise OSError("the model tried to download weights")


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


def record(folder: str, model: str, shapes: dict[str, str]) -> None:
    np.random.seed(0)
    mx.random.seed(0)
    net = eval(model, {"gluoncv": gluoncv})
    inputs = {name: np.random.normal(size=json.loads(f"[{shape}]")).astype("float32") for name, shape in shapes.items()}
    arrays = [mx.nd.array(each) for each in inputs.values()]
    for name, parameter in net.collect_params().items():
        if name.endswith(("gamma", "var", "beta", "mean", "bias")):  # some would get an initializer for matrices
            parameter.init = mx.init.One() if name.endswith(("gamma", "var")) else mx.init.Zero()
    net.initialize(mx.init.Xavier("gaussian", "in", 2))
    net(*arrays)
    with contextlib.ExitStack() as hooks:
        net.apply(lambda block: hooks.enter_context(block.register_forward_pre_hook(calibrate)))
        net(*arrays)
    np.savez(f"{folder}/outputs.npz", *leaves(net(*arrays)))
    np.savez(f"{folder}/inputs.npz", **inputs)
    net.save_parameters(f"{folder}/weights.params")


if __name__ == "__main__":
    socket.getaddrinfo = socket.socket.connect = refuse_download
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        problem = None
        try:
            with contextlib.redirect_stdout(sys.stderr):  # some models print
                record(*json.loads(line))
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
        print(json.dumps(problem), flush=True)
