"""What a float16 or int8 file gains: its size and its speed beside those of the float32 file."""

from __future__ import annotations

import functools
import os
import timeit
from collections.abc import Mapping

import onnxruntime

from mx2onnx.verification.onnx_file import OnnxFile
from mx2onnx.verification.report import Report
from symbols.core.dims import Array

_FEWEST_ROUNDS, _MOST_ROUNDS, _SECONDS = 3, 50, 1
_NO_GAIN = 0.9  # timings vary by about a tenth


def add_cost(report: Report, file: OnnxFile, float32: OnnxFile, batch: Mapping[str, Array]) -> None:
    """float16 is not timed, since it is meant for a GPU."""
    size, original = _size(file), _size(float32)
    report.size_ratio = size / original
    text = f"the file has {report.size_ratio:.2f} of the size in float32 ({size / 1e6:.2f} of {original / 1e6:.2f} MB)"
    lacking = ["size"] if report.size_ratio > _NO_GAIN else []
    if report.precision == "int8":
        seconds, original_seconds = _best_times([file, float32], batch)
        report.time_ratio = seconds / original_seconds
        text += f", and takes {report.time_ratio:.2f} of the time on one thread of this processor in onnxruntime"
        lacking += ["speed"] if report.time_ratio > _NO_GAIN else []
    report.note(f"{text}: there is no gain in {' or '.join(lacking)}" if lacking else text)


def _size(file: OnnxFile) -> int:
    return sum(path.stat().st_size for path in file.files.values())


def _best_times(files: list[OnnxFile], batch: Mapping[str, Array]) -> list[float]:
    """The files take turns, so that other load affects both. Unlike verification, this uses the default settings."""
    sessions = []
    for file in files:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.fsencode(file.folder)
        )
        sessions.append(onnxruntime.InferenceSession(file.model.SerializeToString(), options, ["CPUExecutionProvider"]))
    rounds: list[list[float]] = []
    while len(rounds) < _FEWEST_ROUNDS or (len(rounds) < _MOST_ROUNDS and sum(map(sum, rounds)) < _SECONDS):
        rounds.append([timeit.timeit(functools.partial(session.run, None, batch), number=1) for session in sessions])
    return list(map(min, zip(*rounds)))
