"""A damaged or unusable cache of compiled kernels costs a recompilation, and nothing else."""

import errno
import importlib.util
import sys

import numba
import pytest
from numba.core import caching

SOURCE = """
from symbols.runtime.kernels import jit

@jit.serial
def double(x):
    return 2 * x
"""


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """Return a function that imports a kernel afresh, as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "kernel.py").write_text(SOURCE)

    def load():
        spec = importlib.util.find_spec("kernel")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "kernel", module)
        spec.loader.exec_module(module)
        return module.double

    return load


def zero_the_middle(contents):
    third = len(contents) // 3
    return contents[:third] + bytes(third) + contents[2 * third :]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda contents: contents[:-20], zero_the_middle])
def test_a_damaged_file_is_replaced(load_kernel, tmp_path, pattern, damage):
    assert load_kernel()(3) == 6
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    for cache_hits in 0, 1:
        kernel = load_kernel()
        assert kernel(3) == 6 and kernel.stats.cache_hits.total() == cache_hits


def test_code_that_another_process_saved_for_other_types_is_not_used(load_kernel, tmp_path):
    kernel = load_kernel()
    assert (kernel(3), kernel(0.25)) == (6, 0.5)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert load_kernel()(0.25) == 0.5


def test_a_full_disk_is_not_an_error(load_kernel, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", fail)
    assert load_kernel()(3) == 6


def test_kernels_run_where_no_cache_folder_can_be_created(load_kernel, tmp_path, monkeypatch):
    # A file in the place of a folder stops even root, whom permissions do not.
    (tmp_path / "__pycache__").touch()
    for variable in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(variable, str(tmp_path / "__pycache__"))
    assert load_kernel()(3) == 6
    assert not list(tmp_path.rglob("*.nbi"))
