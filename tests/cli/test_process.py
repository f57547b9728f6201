"""The command line as a process: its standard streams, signals and internal errors."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import pytest

from mx2onnx import pipeline
from mx2onnx.cli import main
from support.networks import SAMPLE

pytestmark = pytest.mark.slow

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, or file names that are not UTF-8")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdout or SIGHUP")


def process(folder, *words, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run([sys.executable, "-m", "mx2onnx", *words], cwd=folder, **streams)


@posix_only
def test_model_on_standard_output_with_the_report_on_standard_error(tmp_path):
    words = "export", SAMPLE, "-o", "/dev/stdout", "--no-verify"
    piped = process(tmp_path, *words)
    onnx.checker.check_model(onnx.load_from_string(piped.stdout))
    assert piped.returncode == 0 and b"wrote /dev/stdout" in piped.stderr
    with (tmp_path / "redirected").open("w+b") as file:
        process(tmp_path, *words, stdout=file)
        file.seek(0)
        assert file.read() == piped.stdout


@linux_only
@pytest.mark.parametrize(
    ("words", "stream", "status"),
    [
        (["export", SAMPLE, "--no-verify"], "stdout", 0),  # status 2 would mean that no file was written
        (["export", SAMPLE, "--no-verify"], "stderr", 0),
        (["inspect", SAMPLE, "--json"], "stdout", 2),
        (["inspect", "nowhere"], "stderr", 2),
    ],
)
def test_full_stream(tmp_path, words, stream, status):
    with open("/dev/full", "w") as full:
        done = process(tmp_path, *words, **{stream: full})
    assert done.returncode == status
    assert stream == "stderr" or done.stderr.endswith(b"cannot print the report: No space left on device\n")


@linux_only
@pytest.mark.parametrize("flags", [[], ["--external-data"], ["--json"]])
def test_folder_whose_name_is_not_utf_8(cli, flags):
    (folder := Path(os.fsdecode(b"mod\xe8les"))).mkdir()
    outcome = cli("export", SAMPLE, "-o", folder / "m.onnx", *flags)
    assert outcome.status == 0 and r"mod\udce8les" in outcome.out
    assert cli("verify", SAMPLE, folder / "m.onnx").status == 0


@linux_only
def test_import_of_external_data_from_a_folder_whose_name_is_not_utf_8(cli):
    (folder := Path(os.fsdecode(b"mod\xe8les"))).mkdir()
    assert cli("export", SAMPLE, "-o", folder / "m.onnx", "--external-data", "--no-verify").status == 0
    outcome = cli("import", folder / "m.onnx")
    assert outcome.status == 2 and "not UTF-8" in outcome.err


@linux_only
def test_opencv_is_not_given_a_name_that_is_not_utf_8(cli):
    pytest.importorskip("cv2")
    outcome = cli("export", SAMPLE, "-o", os.fsdecode(b"mod\xe8le.onnx"), "--target", "opencv")
    assert outcome.status == 2 and "not UTF-8" in outcome.err


@linux_only
def test_file_whose_name_is_not_utf_8(cli):
    name = os.fsdecode(b"mod\xe8le.onnx")
    outcome = cli("export", SAMPLE, "-o", name, "--external-data")
    assert outcome.status == 2 and "not UTF-8" in outcome.err
    assert cli("export", SAMPLE, "-o", name).status == 0


def test_internal_error_exits_3_and_asks_for_a_report(cli, monkeypatch):
    monkeypatch.setattr(pipeline, "save", lambda *args, **kwargs: {}["oops"])
    outcome = cli("export", SAMPLE, "--json")
    assert (outcome.status, outcome.json["error"]["kind"], os.listdir()) == (3, "KeyError", [])
    assert "bug report" in outcome.err and "pipeline.py" in outcome.err


@posix_only
@pytest.mark.parametrize(("handler", "status"), [(signal.SIG_DFL, 2), (signal.SIG_IGN, 0)], ids=["default", "nohup"])
def test_hangup(cli, monkeypatch, handler, status):
    save = pipeline.save
    monkeypatch.setattr(pipeline, "save", lambda *a, **k: signal.raise_signal(signal.SIGHUP) or save(*a, **k))
    previous = signal.signal(signal.SIGHUP, handler)
    try:
        assert cli("export", SAMPLE, "--no-verify").status == status
    finally:
        signal.signal(signal.SIGHUP, previous)
    assert os.listdir() == ([] if status else ["shapes.onnx"])


def test_command_runs_outside_the_main_thread(tmp_path):
    with ThreadPoolExecutor() as pool:
        assert pool.submit(main, ["export", str(SAMPLE), "-o", str(tmp_path / "m.onnx"), "--no-verify"]).result() == 0
