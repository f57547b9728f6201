"""Runs a model in real MXNet. `real_mxnet.py` starts this script with the interpreter that the user names.

That interpreter does not have mx2onnx and may be as old as Python 3.5, so this file uses only MXNet and NumPy.
"""

import json
import os
import sys

import mxnet as mx
import numpy as np


def load_symbol(path: str, outputs: "list[str]") -> "mx.sym.Symbol":
    symbol = mx.sym.load(path)
    return mx.sym.Group([symbol.get_internals()[name] for name in outputs]) if outputs else symbol


def load_weights(path: str) -> "dict[str, mx.nd.NDArray]":
    try:
        saved = mx.nd.load(path)
    except mx.base.MXNetError:  # arrays that were saved with NumPy's shape rules load only under those rules
        with mx.np_shape(not mx.is_np_shape()):
            saved = mx.nd.load(path)
    return {name[4:] if name.startswith(("arg:", "aux:")) else name: x for name, x in dict(saved).items()}


def forward(symbol: "mx.sym.Symbol", arrays: "dict[str, mx.nd.NDArray]") -> "list[np.ndarray]":
    names = symbol.list_arguments()
    arguments = {name: arrays[name] for name in names if name in arrays}
    if len(arguments) < len(set(names)):  # the rest are labels, which inference does not read
        shapes = symbol.infer_shape(**{name: x.shape for name, x in arguments.items()})[0]
        dtypes = symbol.infer_type(**{name: x.dtype for name, x in arguments.items()})[0] or ["float32"] * len(names)
        for name, shape, dtype in zip(names, shapes, dtypes):
            arguments.setdefault(name, mx.nd.zeros(shape, dtype=dtype))
    states = {name: arrays[name] for name in symbol.list_auxiliary_states()}
    bind = getattr(symbol, "bind", None) or symbol._bind  # MXNet 2 made it private
    executor = bind(mx.cpu(), arguments, grad_req="null", aux_states=states)
    return [output.asnumpy() for output in executor.forward(is_train=False)]


def main(folder: str) -> None:
    with open(os.path.join(folder, "request.json")) as file:
        request = json.load(file)
    if request["numpy_shapes"]:
        mx.set_np_shape(True)
    symbol, weights = load_symbol(request["symbol"], request["outputs"]), load_weights(request["params"])
    for run in range(request["runs"]):
        arrays = dict(weights)
        with np.load(os.path.join(folder, str(run) + "-in.npz")) as inputs:
            for position, name in enumerate(request["inputs"]):
                array = inputs["arr_" + str(position)]
                arrays[name] = mx.nd.array(array, dtype=array.dtype)
        np.savez(os.path.join(folder, str(run) + "-out.npz"), *forward(symbol, arrays))
    with open(os.path.join(folder, "version.txt"), "w") as file:
        file.write(mx.__version__)


if __name__ == "__main__":
    main(sys.argv[1])
