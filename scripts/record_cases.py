#!/usr/bin/env python3
"""Record what real MXNet computes for the table in tests/cases. Run it with a Python that has MXNet 1.9.1."""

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


def forward(case: Case, run: int) -> list[np.ndarray]:
    with mx.np_shape("is_np_shape" in json.loads(case.json())["attrs"]):
        last = mx.sym.load_json(case.json())
        node = json.loads(case.json())["nodes"][-1]["name"]
        internals = last.get_internals()
        symbol = mx.sym.Group([each for each in internals if each.name == node])
        arrays = {name: mx.nd.array(x, dtype=x.dtype) for name, x in case.arrays(run).items()}
        arguments = symbol.list_arguments()
        if not set(arguments) <= set(arrays):  # a label needs a value, though nothing reads it
            known = {name: arrays[name] for name in arguments if name in arrays}
            shapes = symbol.infer_shape(**{name: x.shape for name, x in known.items()})[0]
            dtypes = symbol.infer_type(**{name: x.dtype for name, x in known.items()})[0]
            for name, shape, dtype in zip(arguments, shapes, dtypes):
                arrays.setdefault(name, mx.nd.zeros(shape, dtype=dtype))
        states = {name: arrays.pop(name) for name in symbol.list_auxiliary_states()}
        executor = symbol.bind(mx.cpu(), arrays, grad_req="null", aux_states=states)
        return [output.asnumpy() for output in executor.forward(is_train=False)]


def record(family: str) -> bool:
    arrays, complete = {}, True
    for case in cases_of(family):
        try:
            for run in () if case.reference else case.runs:
                arrays.update({f"{case.key}/{run}/{slot}": x for slot, x in enumerate(forward(case, run))})
        except mx.MXNetError as error:
            complete = False
            print(f"MXNet refuses {case}: {str(error).splitlines()[-1]}", file=sys.stderr)
    np.savez_compressed(RECORDED / f"{family}.npz", **arrays)
    return complete


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=families(), help="modules of tests/cases; all by default")
    sys.exit([record(family) for family in parser.parse_args().families].count(False))
