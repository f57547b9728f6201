"""The runtimes that `--target` selects. Each module lists what one runtime lacks or computes wrongly."""

from __future__ import annotations

from collections.abc import Mapping

from mx2onnx.exporter.targets.opencv import OPENCV
from mx2onnx.exporter.targets.openvino import OPENVINO
from mx2onnx.exporter.targets.tensorrt import TENSORRT
from mx2onnx.ir.target import ONNXRUNTIME, Target
from symbols.core.errors import UnsupportedError, listing

TARGETS = {"onnxruntime": ONNXRUNTIME, "openvino": OPENVINO, "opencv": OPENCV, "tensorrt": TENSORRT}
DEFAULT_TARGET = "onnxruntime"
_METADATA_KEY = "target"


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise UnsupportedError(f"target {name!r} is not supported; choose one of {listing(list(TARGETS))}")
    return TARGETS[name]


def record_target(name: str) -> dict[str, str]:
    """Return the metadata from which `recorded_target` reads the target's name."""
    return {} if name == DEFAULT_TARGET else {_METADATA_KEY: name}


def recorded_target(metadata: Mapping[str, str]) -> str:
    """Return the name of the target that an ONNX file was exported for."""
    name = metadata.get(_METADATA_KEY, DEFAULT_TARGET)
    return name if name in TARGETS else DEFAULT_TARGET  # another tool may use the same key
