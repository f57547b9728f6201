"""Commands import only what they need, so that they start quickly."""

import subprocess
import sys

import pytest

from support.networks import SAMPLE

SLOW_PACKAGES = {"onnx", "ml_dtypes", "onnxruntime", "numba", "jinja2", "PIL", "torch"}


@pytest.mark.parametrize(
    ("words", "needed"),
    [
        (["--help"], set()),
        (["export", "--help"], set()),
        (["inspect", SAMPLE], set()),
        pytest.param(["export", SAMPLE, "--no-verify"], {"onnx", "ml_dtypes"}, marks=pytest.mark.slow),
    ],
    ids=["help", "export-help", "inspect", "export"],
)
def test_slow_packages_are_imported_only_when_needed(tmp_path, words, needed):
    command = [sys.executable, "-X", "importtime", "-m", "mx2onnx", *words]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "mx2onnx" in imported and imported & SLOW_PACKAGES == needed
