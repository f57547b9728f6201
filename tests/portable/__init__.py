"""Code that runs unchanged on `symbols` and on real MXNet, which scripts/record_portable.py puts in its place."""

import json
import zlib
from pathlib import Path

import numpy as np

import symbols as mx

RECORDED = Path(__file__).parent.parent / "recorded" / "portable"


def noise(*shape, seed=0):
    return mx.nd.array(np.random.RandomState(seed).uniform(-1, 1, shape))


def fill(block):
    """Give the weights values that depend on their places in the block, and not on either side's random numbers."""
    for path, parameter in block._collect_params_with_prefix().items():
        values = noise(*parameter.shape, seed=zlib.crc32(path.encode())) / 2
        parameter.set_data(values + 1 if path.endswith(("var", "gamma")) else values)


def plain(value):
    """A result as JSON. Of a symbol that is the name and operator of each node, in order, and its outputs."""
    if isinstance(value, mx.nd.NDArray):
        value = value.asnumpy()
    if isinstance(value, np.ndarray):
        return {"array": [value.dtype.name, list(value.shape), [float(f"{x:.6g}") for x in value.flat]]}
    if isinstance(value, mx.sym.Symbol):
        return [[f"{node['name']}:{node['op']}" for node in json.loads(value.tojson())["nodes"]], value.list_outputs()]
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, type):
        return np.dtype(value).name
    return value.item() if isinstance(value, np.generic) else value
