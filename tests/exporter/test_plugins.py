"""The example in docs/plugins.md, as a file and as an installed package."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.harness import op_types
from support.networks import noise, run

PAGE = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
FILES = {name: text for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", PAGE, re.DOTALL)}
NODES = [
    {"op": "null", "name": "data", "inputs": []},
    {"op": "Custom", "name": "swish", "attrs": {"op_type": "scaled_swish", "beta": "2"}, "inputs": [[0, 0]]},
    {"op": "softsign", "name": "out", "inputs": [[1, 0]]},
]
EXPORT = "export", "model-symbol.json", "--input", "N,4"


@pytest.fixture(autouse=True)
def example(tmp_path):
    (tmp_path / "plugin").mkdir()
    for name, text in FILES.items():
        (tmp_path / "plugin" / name).write_text(text)
    (tmp_path / "model-symbol.json").write_text(json.dumps({"nodes": NODES, "heads": [[2, 0]]}))


def assert_plugin_made(path):
    swish = (x := noise(3, 4)) / (1 + np.exp(-2 * x))
    np.testing.assert_allclose(run(path, data=x)[0], swish / (1 + np.abs(swish)), atol=1e-6)
    assert "Abs" in op_types(onnx.load(path))


def test_file(cli, own_tables):
    assert "'Custom:scaled_swish' at 'swish'" in cli(*EXPORT).err
    assert cli(*EXPORT, "--plugin", "plugin/swish_plugin.py").status == 0
    assert_plugin_made("model.onnx")


def test_plugin_is_verified_like_the_rest(cli, own_tables):
    Path("wrong.py").write_text(FILES["swish_plugin.py"].replace("data * op.beta", "data"))
    outcome = cli(*EXPORT, "--plugin", "wrong.py")
    assert outcome.status == 1 and "node 'swish' (Custom:scaled_swish)" in outcome.err


def test_what_a_plugin_prints_or_raises_does_not_spoil_the_report(cli, own_tables):
    Path("faulty.py").write_text(FILES["swish_plugin.py"].replace("data * op.beta", "print('here') or op.betta"))
    outcome = cli(*EXPORT, "--plugin", "faulty.py", "--json")
    assert (outcome.status, outcome.json["error"]["kind"]) == (2, "PluginError")
    assert "faulty.py, line" in outcome.err and "betta" in outcome.err


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("return data.shape", "data.shape", "infer must return 1"),
        ("return data / (1 + np", "data / (1 + np", "run must return 1"),
        ("return data * g.", "data * g.", "the translation must return 1"),
        ("return data * g.", "return data, data * g.", "but returned 2"),
    ],
)
def test_wrong_number_of_results_is_not_an_internal_error(cli, own_tables, right, wrong, message):
    Path("faulty.py").write_text(FILES["swish_plugin.py"].replace(right, wrong))
    outcome = cli(*EXPORT, "--plugin", "faulty.py")
    assert outcome.status == 2 and message in outcome.err and "'swish'" in outcome.err


@pytest.mark.slow
def test_installed_package(tmp_path):
    install = "pip", "install", "--no-index", "--no-build-isolation", "--target", "site", "./plugin"
    for command in (install, ("mx2onnx", *EXPORT)):
        subprocess.run(
            [sys.executable, "-m", *command], cwd=tmp_path, env=os.environ | {"PYTHONPATH": "site"}, check=True
        )
    assert_plugin_made(tmp_path / "model.onnx")
