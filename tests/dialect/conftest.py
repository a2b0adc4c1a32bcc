import textwrap
from typing import NamedTuple

import pytest

from epython.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    def of(self, label):
        """The lines that one core printed."""
        prefix = f"[{label}] " if isinstance(label, str) else f"[device {label}] "
        return [line.removeprefix(prefix) for line in self.out.splitlines() if line.startswith(prefix)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the `epython` command in this process, in an empty folder, on a program's text."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EPYTHONPATH", raising=False)

    def run(text, *flags):
        if text is not None:
            (tmp_path / "program.py").write_text(textwrap.dedent(text))
        try:
            status = main([*flags, *["program.py"] * (text is not None)])
        except SystemExit as end:
            status = end.code
        return Ran(status, *capsys.readouterr())

    return run
