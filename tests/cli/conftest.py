import sys
from dataclasses import dataclass

import pytest

from pdseg.cli.main import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def pdseg(monkeypatch, capsys, tmp_path):
    """Calls the command in this process, in an empty folder."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["pdseg", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return Outcome(exit_.value.code, *capsys.readouterr())

    return call
