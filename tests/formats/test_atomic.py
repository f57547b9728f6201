"""Files are written whole or not at all, and killed writers leave nothing behind for long."""

import errno
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from symbols.core.errors import FileError
from symbols.formats.atomic import STOP_SIGNALS, drafting, replace_file, replacing
from symbols.formats.scratch import lock_for, scratch_folder

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions, links or pipes")


def write(path, content):
    with replacing(path) as file:
        file.write(content)


def test_failure_keeps_the_earlier_file(tmp_path):
    write(tmp_path / "file", b"old")
    with pytest.raises(ZeroDivisionError), replacing(tmp_path / "file") as file:
        file.write(b"new" * (1 // 0))
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_permissions_are_kept(tmp_path, mode):
    (path := tmp_path / "file").touch()
    path.chmod(mode)
    write(path, b"new")
    assert (stat.S_IMODE(path.stat().st_mode), path.read_bytes()) == (mode, b"new")


@posix_only
def test_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    write(tmp_path / "file", b"")
    assert (tmp_path / "file").stat().st_mode == (tmp_path / "usual").stat().st_mode


@posix_only
def test_symbolic_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to("file")
    write(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "file").read_bytes() == b"new"


@posix_only
def test_pipe_receives_the_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        write(pipe, b"new")
    assert received.result() == b"new" and pipe.is_fifo()


@posix_only
def test_file_system_without_locks(tmp_path, monkeypatch):
    def flock(*args):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", flock)
    with replacing(tmp_path / "first"):
        write(tmp_path / "second", b"")
    assert sorted(os.listdir(tmp_path)) == ["first", "second"]


def test_missing_folder_is_named(tmp_path):
    with pytest.raises(FileError, match="nowhere does not exist"):
        write(tmp_path / "nowhere" / "file", b"")


@pytest.mark.parametrize("number", STOP_SIGNALS)
def test_signal_waits_until_the_file_is_in_place(tmp_path, number):
    def publish(draft, target):
        signal.raise_signal(number)
        replace_file(draft, target)

    seen = []
    previous = signal.signal(number, lambda *_: seen.append(os.listdir(tmp_path)))
    try:
        with drafting(tmp_path / "file", publish) as draft:
            draft.touch()
    finally:
        signal.signal(number, previous)
    assert seen == [["file"]]


def test_draft_of_a_killed_process_is_removed_but_a_live_one_is_not(tmp_path):
    script = "import sys; from symbols.formats.atomic import replacing\nwith replacing(sys.argv[1]): print(); input()"
    command = [sys.executable, "-u", "-c", script, tmp_path / "theirs"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        write(tmp_path / "ours", b"")
        live_drafts = list(tmp_path.glob(".*/theirs"))
        process.kill()
    write(tmp_path / "ours", b"")
    assert len(live_drafts) == 1 and os.listdir(tmp_path) == ["ours"]


def test_lock_excludes_other_threads_while_they_clean_up(tmp_path):
    (counter := tmp_path / "counter").write_text("0")

    def increment(_):
        with scratch_folder(tmp_path) as folder, lock_for(counter):
            (folder / "next").write_text(str(int(counter.read_text()) + 1))
            (folder / "next").replace(counter)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(increment, range(200)))
    assert counter.read_text() == "200" and os.listdir(tmp_path) == ["counter"]
