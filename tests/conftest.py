import json
from dataclasses import dataclass

import pytest

from mx2onnx import get_operator_support
from mx2onnx.cli import main
from mx2onnx.ir import registry
from symbols.core.registry import OPERATORS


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
    """Whatever the test enters in the tables of operators and translations is taken out again."""
    get_operator_support()
    before = [(table, dict(table)) for table in (OPERATORS, registry.TRANSLATIONS)]
    yield
    for table, entries in before:
        table.clear()
        table.update(entries)
