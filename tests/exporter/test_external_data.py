"""A model and its external data change together, whatever happens while they are replaced."""

import itertools
import multiprocessing
import os
import shutil
import signal
import stat
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import mx2onnx
import symbols as mx
from mx2onnx.ir import save
from mx2onnx.ir.external_data import find_data_mismatch
from support.networks import run, saved

pytestmark = pytest.mark.slow

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, POSIX permissions or symbolic links")
PAIR = ["m.onnx", "m.onnx.data"]


def model(version):
    """Both its weights and its graph depend on `version`, so a mixed pair gives neither model's output."""
    symbol = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=20, no_bias=True, name="fc") + 1000 * version
    return symbol, {"fc_weight": np.full((20, 20), version / 20, np.float32)}


def export(version, path="out/m.onnx"):
    mx2onnx.export_model(*model(version), [(1, 20)], onnx_file_path=path, large_model=True)


def version_of(path="out/m.onnx"):
    version, remainder = divmod(round(run(path, data=np.ones((1, 20), np.float32))[0].max()), 1000)
    assert version == remainder, "the graph and the weights come from different exports"
    return version


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("out")


def before_call(monkeypatch, number, action, functions=("replace", "link", "unlink")):
    """Run `action` just before the n-th call that renames, links or removes a file."""
    calls = itertools.count()

    def wrap(function):
        def call(*args, **kwargs):
            if next(calls) == number:
                action()
            return function(*args, **kwargs)

        return call

    for name in functions:
        monkeypatch.setattr(os, name, wrap(getattr(os, name)))


def raise_permission_error(*args):
    raise PermissionError(13, "Permission denied")


@posix_only
@pytest.mark.parametrize("has_hard_links", [True, False])
def test_kill_at_any_step_leaves_a_whole_model_and_the_next_export_cleans_up(monkeypatch, has_hard_links):
    if not has_hard_links:
        monkeypatch.setattr(os, "link", raise_permission_error)

    def export_until_killed(step):
        before_call(monkeypatch, step, lambda: os.kill(os.getpid(), signal.SIGKILL))
        export(2)

    versions = []
    for step in itertools.count():
        export(1)
        assert sorted(os.listdir("out")) == PAIR
        process = multiprocessing.get_context("fork").Process(target=export_until_killed, args=[step])
        process.start()
        process.join()
        export(3, "out/other.onnx")  # removes abandoned drafts, which the model must not depend on
        for file in Path("out").glob("other.*"):
            file.unlink()
        versions.append(version_of())
        if process.exitcode != -signal.SIGKILL:
            break
    assert process.exitcode == 0 and versions == sorted(versions) and set(versions) == {1, 2}


@pytest.mark.parametrize("step", range(3))
def test_failed_rename_restores_the_old_pair(monkeypatch, step):
    export(1)
    before = [Path("out", name).read_bytes() for name in PAIR]
    before_call(monkeypatch, step, raise_permission_error, ["replace"])
    with pytest.raises(mx2onnx.FileError, match=r"cannot write out.m\.onnx: Permission denied"):
        export(2)
    assert [file.read_bytes() for file in sorted(Path("out").iterdir())] == before


@pytest.mark.parametrize("step", range(3))
def test_signal_during_the_renames_does_not_cancel_the_command(cli, tmp_path, monkeypatch, step):
    export(1)
    checkpoint = saved(tmp_path / "new", *model(2))
    before_call(monkeypatch, step, lambda: signal.raise_signal(signal.SIGTERM), ["replace"])
    assert cli("export", checkpoint, "-o", "out/m.onnx", "--external-data", "--no-verify").status == 0
    assert version_of() == 2 and sorted(os.listdir("out")) == PAIR


@pytest.mark.parametrize("kind", ["threads", pytest.param("forks", marks=posix_only)])
def test_concurrent_exports_to_one_path(kind):
    pool = ThreadPoolExecutor(4) if kind == "threads" else ProcessPoolExecutor(4, multiprocessing.get_context("fork"))
    with pool:
        for _ in range(10):
            list(pool.map(export, [1, 2, 3, 4]))
            assert version_of() in (1, 2, 3, 4) and sorted(os.listdir("out")) == PAIR


def test_data_from_another_export_is_detected():
    export(1)
    export(2, "m.onnx")
    path = Path("out/m.onnx")
    assert find_data_mismatch(onnx.load(path, load_external_data=False), path) is None
    shutil.copy("m.onnx.data", "out")
    assert "different exports" in find_data_mismatch(onnx.load(path, load_external_data=False), path)
    assert not mx2onnx.verify(*model(1), path).ok


@posix_only
def test_model_behind_a_link_loads_under_both_names():
    os.mkdir("public")
    os.symlink("../out/m.onnx", "public/latest.onnx")
    for version in (1, 2):
        export(version, "public/latest.onnx")
        assert version_of("public/latest.onnx") == version_of("out/m.onnx") == version
    onnx.checker.check_model("out/m.onnx")


@posix_only
def test_link_to_the_data_does_not_replace_another_file():
    os.symlink("out/m.onnx", "latest.onnx")
    Path("m.onnx.data").write_text("another model's")
    with pytest.raises(mx2onnx.FileError, match="that name is taken"):
        export(1, "latest.onnx")
    assert Path("m.onnx.data").read_text() == "another model's" and os.listdir("out") == []


@posix_only
def test_data_of_a_private_model_is_private():
    Path("out/m.onnx").touch(0o600)
    for version in (1, 2):
        export(version)
        assert [stat.S_IMODE(os.stat(f"out/{name}").st_mode) for name in PAIR] == [0o600, 0o600]


def test_weights_are_aligned_to_64_kib():
    first, weights = model(1)
    symbol = mx.sym.FullyConnected(first, num_hidden=20, no_bias=True, name="second")
    mx2onnx.export_model(symbol, weights | {"second_weight": np.eye(20, dtype=np.float32)}, large_model=True)
    tensors = onnx.load("model.onnx", load_external_data=False).graph.initializer
    assert [entry.value for x in tensors for entry in x.external_data if entry.key == "offset"] == ["0", "65536"]


def test_model_too_large_for_protobuf_gets_external_data(monkeypatch):
    monkeypatch.setattr(save, "PROTOBUF_LIMIT", 1500)
    mx2onnx.export_model(*model(1), onnx_file_path="out/m.onnx")
    assert sorted(os.listdir("out")) == PAIR and version_of() == 1


@posix_only
def test_stream_cannot_have_external_data():
    with pytest.raises(mx2onnx.FileError, match="external data is two files"):
        export(1, os.devnull)
