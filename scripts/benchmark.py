#!/usr/bin/env python3
"""Time the export, the exported model and the eager engine on a checkpoint; beside MXNet, given a Python with it."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

import symbols as mx
from mx2onnx.cli.arguments import add_model_arguments, model_options
from mx2onnx.exporter.inputs.guessing import complete_inputs
from mx2onnx.exporter.model import given_inputs, open_model
from mx2onnx.verification.feeds import make_feeds
from symbols.core.errors import Error

WORKER = Path(__file__).with_name("benchmark_worker.py")
FIGURES = {
    "seconds": "export, whole process (s)",
    "megabytes": "export, peak memory (MB)",
    "onnx": "exported model in onnxruntime (ms)",
    "eager": "eager forward pass (ms)",
}


def stage(args: argparse.Namespace, folder: Path) -> None:
    """Write the checkpoint in the one form that both sides read, and inputs for it."""
    options = model_options(args)
    with open_model(options) as source:
        inputs, _ = complete_inputs(source, given_inputs(source, options), open_declared=True)
        arrays = make_feeds(source, inputs, {}, seed=0, positive=False)[0].arrays
        weights = {name: mx.nd.NDArray(x) for name, x in source.weights.items()}
        mx.model.save_checkpoint(
            folder / "model", 0, mx.sym.Symbol(source.graph), *mx.model.by_role(source.graph, weights)
        )
    np.savez(folder / "inputs.npz", **arrays)
    print("inputs:", " ".join(f"{name}={','.join(map(str, x.shape))}" for name, x in arrays.items()))


def measure(python: str, job: str, library: str, folder: Path) -> dict[str, float]:
    """Each figure comes from a process of its own."""
    all_cores = {"OMP_NUM_THREADS": str(os.cpu_count())}  # MXNet would take half of them
    start = time.perf_counter()
    done = subprocess.run(
        [python, WORKER, job, library, folder], env=all_cores | os.environ, capture_output=True, text=True
    )
    if done.returncode:
        print(f"{job} fails with {library}: {done.stderr.strip().splitlines()[-1:]}"[:300], file=sys.stderr)
        return {}
    return json.loads(done.stdout.splitlines()[-1]) | (
        {"seconds": time.perf_counter() - start} if job == "export" else {}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_arguments(parser)
    parser.add_argument("--mxnet", metavar="PYTHON", help="a Python that has MXNet 1.9.1 and onnx")
    parser.add_argument("--rounds", type=int, default=3, help="the best of these counts (default: 3)")
    args = parser.parse_args()
    pythons = {"symbols": sys.executable} | ({"mxnet": args.mxnet} if args.mxnet else {})
    best: dict[str, dict[str, float]] = {library: {} for library in pythons}
    with tempfile.TemporaryDirectory() as scratch:
        try:
            stage(args, Path(scratch))
        except Error as error:
            parser.error(str(error))
        for job in ("export", "onnx", "eager"):
            for library in list(pythons) * args.rounds:  # in turns, so that both meet the same noise
                python = sys.executable if job == "onnx" else pythons[library]
                for figure, value in measure(python, job, library, Path(scratch)).items():
                    best[library][figure] = min(value, best[library].get(figure, value))

    table = Table("", "mx2onnx", *["MXNet", "ratio"] * bool(args.mxnet), box=None)
    for figure, title in FIGURES.items():
        values = [figures.get(figure, np.nan) for figures in best.values()]
        table.add_row(title, *(f"{x:.2f}" for x in values + [values[0] / peer for peer in values[1:]]))
    Console().print(table)


if __name__ == "__main__":
    main()
