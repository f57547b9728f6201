"""Runs an ONNX file in the runtime that it was exported for, if that is installed."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from mx2onnx.exporter.targets import TARGETS, recorded_target
from mx2onnx.ir.lazy_onnx import onnx
from mx2onnx.verification.evaluator import Evaluator, Runtime, RuntimeFailure
from mx2onnx.verification.onnx_file import OnnxFile
from symbols.core.dims import Array
from symbols.core.errors import FileError
from symbols.formats.atomic import is_utf8


def load_in_openvino(path: Path) -> Evaluator:
    # Importing OpenVINO reports usage to Intel, unless its telemetry package cannot be imported.
    with _hidden_module("openvino_telemetry"):
        import openvino

    with _reported("OpenVINO", "load", RuntimeError):
        # By default, OpenVINO computes in bfloat16 or float16 on processors that have them.
        model = openvino.Core().compile_model(str(path), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    names = {name for each in model.inputs for name in each.names}

    def run(inputs: Mapping[str, Array]) -> list[Array]:
        with _reported("OpenVINO", "run", RuntimeError):
            return list(model({name: x for name, x in inputs.items() if name in names}).to_tuple())

    return Evaluator("OpenVINO", run, openvino.__version__)


def load_in_opencv(path: Path) -> Evaluator:
    import cv2

    if not is_utf8(path):  # OpenCV would crash
        raise FileError(f"OpenCV cannot open {path}, since that name is not UTF-8; choose another output path")
    outputs = onnx.load(path, load_external_data=False).graph.output
    with _reported("OpenCV", "load", cv2.error):
        net = cv2.dnn.readNetFromONNX(str(path))
    net.enableWinograd(False)  # it trades accuracy for speed

    def run(inputs: Mapping[str, Array]) -> list[Array]:
        with _reported("OpenCV", "run", cv2.error):
            for name, x in inputs.items():
                net.setInput(x, name)
            return [x.copy() for x in net.forward([each.name for each in outputs])]

    return Evaluator("OpenCV", run, cv2.__version__)


class _Installable(NamedTuple):
    module: str
    package: str
    load: Runtime


_RUNTIMES = {
    "openvino": _Installable("openvino", "openvino", load_in_openvino),
    "opencv": _Installable("cv2", "opencv-python-headless", load_in_opencv),
}


def target_runtimes(file: OnnxFile) -> tuple[list[Runtime], list[str]]:
    """Return the further runtimes to verify a file in, and notes for the report on where it is run."""
    target = recorded_target(file.metadata)
    if target == "tensorrt":
        return [], ["the file keeps to TensorRT 10's documented operators and limits, but was not run in TensorRT"]
    runtime = _RUNTIMES.get(target)
    if runtime is None:
        return [], []
    if importlib.util.find_spec(runtime.module) is None:
        return [], [f"the file was not run in {TARGETS[target].name}; to do that too, pip install {runtime.package}"]
    return [runtime.load], [f"the file was run in {TARGETS[target].name} as well as in onnxruntime"]


@contextmanager
def _hidden_module(name: str) -> Iterator[None]:
    """Make a module fail to import, unless the program has already imported it."""
    modules: dict[str, ModuleType | None] = vars(sys)["modules"]
    modules.setdefault(name, None)
    try:
        yield
    finally:
        if modules[name] is None:
            del modules[name]


@contextmanager
def _reported(runtime: str, action: str, error_type: type[Exception]) -> Iterator[None]:
    try:
        yield
    except error_type as error:
        raise RuntimeFailure(f"{runtime} cannot {action} the file: {' '.join(str(error).split())}") from error
