"""Runs the recipes in docs/deploying.md."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import symbols as mx
from mx2onnx.cli import main

ROOT = Path(__file__).parents[2]
INTRODUCTION, *SECTIONS = (ROOT / "docs" / "deploying.md").read_text(encoding="utf-8").split("\n## ")


def python_in(text):
    return "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))


def export_as_in(heading):
    """Run a section's export command, and return the section."""
    (section,) = (each for each in SECTIONS if each.startswith(f"{heading}\n"))
    (command,) = re.findall(r"^mx2onnx (.*)", section, re.MULTILINE)
    assert main([str(ROOT / word) if word.startswith("samples/") else word for word in shlex.split(command)]) == 0
    return section


@pytest.mark.parametrize(
    ("heading", "module"), [("onnxruntime", "onnxruntime"), ("OpenVINO", "openvino"), ("OpenCV", "cv2")]
)
def test_recipe_gives_the_models_scores(tmp_path, monkeypatch, heading, module):
    monkeypatch.setitem(sys.modules, "openvino_telemetry", None)
    pytest.importorskip(module)
    monkeypatch.chdir(tmp_path)
    variables = {}
    exec(python_in(INTRODUCTION) + python_in(export_as_in(heading)), variables)

    symbol, weights, statistics = mx.model.load_checkpoint(str(ROOT / "samples" / "shapes"), 5)
    (want,) = symbol.eval(data=mx.nd.array(variables["images"]), softmax_label=mx.nd.zeros(2), **weights, **statistics)
    np.testing.assert_allclose(variables["scores"], want.asnumpy(), atol=1e-5)


def test_tensorrt_recipe_exports(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    export_as_in("TensorRT")
    assert "was not run in TensorRT" in capsys.readouterr().out
