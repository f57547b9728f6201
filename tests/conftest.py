import gc
import json
import os
import signal
from dataclasses import dataclass

import pytest

from mx2onnx import get_operator_support
from mx2onnx.cli import main
from mx2onnx.ir import registry
from symbols.core.registry import OPERATORS
from symbols.formats.atomic import STOP_SIGNALS

# A test run in the background or under nohup inherits ignored signals, which the command line would respect.
for number in STOP_SIGNALS:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.default_int_handler)

# Tests open their own onnxruntime sessions. A child that collected one as garbage would hang (docs/threads.md).
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=gc.collect)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        capsys.readouterr()
        return Outcome(main(list(map(str, words))), *capsys.readouterr())

    return call


@pytest.fixture
def own_tables():
    """Restores the tables of operators and translations after the test."""
    get_operator_support()
    before = [(table, dict(table)) for table in (OPERATORS, registry.TRANSLATIONS)]
    yield
    for table, entries in before:
        table.clear()
        table.update(entries)
