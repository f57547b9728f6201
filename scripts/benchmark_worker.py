"""One measurement for benchmark.py: JOB LIBRARY FOLDER. The library is `symbols` or `mxnet`, which read alike."""

import importlib
import json
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np


def milliseconds(call: Callable[[], object]) -> float:
    """The median over about two seconds of calls, once the first has warmed everything up."""
    call()
    count = min(200, max(5, int(2 / timeit.timeit(call, number=1))))
    return 1e3 * statistics.median(timeit.repeat(call, number=1, repeat=count))


def export(library: str, folder: Path, inputs: dict[str, np.ndarray]) -> dict[str, float]:
    mx = importlib.import_module(library)
    if library == "mxnet":  # whose exporter takes the newest opset of the installed onnx, and knows 13 at most
        importlib.import_module("onnx.defs").onnx_opset_version = lambda: 13
        importlib.import_module("onnx.checker").DEFAULT_CONTEXT.opset_imports = {"": 13}
    files = str(folder / "model-symbol.json"), str(folder / "model-0000.params")
    shapes, dtypes = zip(*((x.shape, x.dtype) for x in inputs.values()))
    mx.onnx.export_model(*files, list(shapes), list(dtypes), str(folder / f"{library}.onnx"))
    status = Path("/proc/self/status")  # Linux only; getrusage would count the parent's memory too
    return {"megabytes": int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024} if status.exists() else {}


def onnx(library: str, folder: Path, inputs: dict[str, np.ndarray]) -> dict[str, float]:
    session = importlib.import_module("onnxruntime").InferenceSession(folder / f"{library}.onnx")
    return {"onnx": milliseconds(lambda: session.run(None, inputs))}


def eager(library: str, folder: Path, inputs: dict[str, np.ndarray]) -> dict[str, float]:
    mx = importlib.import_module(library)
    symbol, arguments, states = mx.model.load_checkpoint(str(folder / "model"), 0)
    shapes, dtypes = ({name: getattr(x, part) for name, x in inputs.items()} for part in ("shape", "dtype"))
    executor = symbol.simple_bind(mx.cpu(), grad_req="null", type_dict=dtypes, **shapes)
    executor.copy_params_from(arguments | {name: mx.nd.array(x, dtype=x.dtype) for name, x in inputs.items()}, states)
    return {"eager": milliseconds(lambda: [output.asnumpy() for output in executor.forward(is_train=False)])}


if __name__ == "__main__":
    job, library, folder = sys.argv[1:]
    measure = {"export": export, "onnx": onnx, "eager": eager}[job]
    print(json.dumps(measure(library, Path(folder), dict(np.load(Path(folder) / "inputs.npz")))))
