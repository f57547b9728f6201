#!/usr/bin/env python3
"""Record what real MXNet computes for the cases in tests/cases. Run it with a Python that has MXNet 1.9.1."""

import argparse
import json
import os
import sys
from pathlib import Path

os.environ["MXNET_SUBGRAPH_VERBOSE"] = "0"
os.environ["MXNET_SUBGRAPH_BACKEND"] = "NONE"  # oneDNN's graph fusion computes some graphs wrongly
sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import mxnet as mx
import numpy as np

from cases import RECORDED, Case, cases_of, families


def run_executor(case: Case, arrays: dict[str, mx.nd.NDArray]) -> list[mx.nd.NDArray]:
    """Bind the case's graph, with all outputs of its last node, and run it."""
    last_node = json.loads(case.json())["nodes"][-1]["name"]
    symbol = mx.sym.Group([each for each in mx.sym.load_json(case.json()).get_internals() if each.name == last_node])
    arguments = symbol.list_arguments()
    if not set(arguments) <= set(arrays):  # a label needs a value, although nothing reads it
        known = {name: arrays[name] for name in arguments if name in arrays}
        shapes = symbol.infer_shape(**{name: x.shape for name, x in known.items()})[0]
        dtypes = symbol.infer_type(**{name: x.dtype for name, x in known.items()})[0]
        for name, shape, dtype in zip(arguments, shapes, dtypes):
            arrays.setdefault(name, mx.nd.zeros(shape, dtype=dtype))
    states = {name: arrays.pop(name) for name in symbol.list_auxiliary_states()}
    return symbol.bind(mx.cpu(), arrays, grad_req="null", aux_states=states).forward(is_train=False)


def call_operator(case: Case, arrays: dict[str, mx.nd.NDArray]) -> list[mx.nd.NDArray]:
    """Call the case's only operator directly on the arrays."""
    handle, inputs = mx.base.OpHandle(), list(arrays.values())
    mx.base.check_call(mx.base._LIB.NNGetOpHandle(mx.base.c_str(case.op), mx.base.ctypes.byref(handle)))
    out = inputs[:1] if case.recorded_with == "in-place call" else None
    keys, texts = list(case.attrs), [str(value) for value in case.attrs.values()]
    return mx.nd._internal._imperative_invoke(handle.value, inputs, keys, texts, out, False, True)


def forward(case: Case, run: int) -> list[np.ndarray]:
    with mx.np_shape(case.is_numpy):
        arrays = {name: mx.nd.array(x, dtype=x.dtype) for name, x in case.arrays(run).items()}
        outputs = (run_executor if case.recorded_with == "executor" else call_operator)(case, arrays)
        return [output.asnumpy() for output in outputs]


def record(family: str) -> bool:
    """Write one family's recordings, and return whether MXNet ran all of its cases."""
    arrays, is_complete = {}, True
    for case in cases_of(family):
        if case.reference:
            continue
        try:
            for run in case.runs:
                arrays.update({f"{case.key}/{run}/{slot}": x for slot, x in enumerate(forward(case, run))})
        except mx.MXNetError as error:
            is_complete = False
            print(f"MXNet cannot run {case}: {str(error).splitlines()[-1]}", file=sys.stderr)
    if arrays:
        np.savez_compressed(RECORDED / f"{family}.npz", **arrays)
    return is_complete


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=families(), help="modules of tests/cases (default: all)")
    sys.exit([record(family) for family in parser.parse_args().families].count(False))
