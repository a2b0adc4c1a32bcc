import os
import shutil
import sys

import pytest
from board.ssh_server import SSHD, SshServer
from board.stand_in import StandIn
from board.waiting import needs, until


@pytest.fixture(scope="session")
def stand_ins():
    """Gives each release's stand-in, built when first asked for."""
    needs(shutil.which("cc"), "a C compiler")
    built = {}
    yield lambda release: built.get(release) or built.setdefault(release, StandIn(release))
    for stand_in in built.values():
        stand_in.close()


@pytest.fixture
def board(request, stand_ins, monkeypatch):
    """What the device "board" opens. The test fails if it complains, or if the chip is left in use."""
    stand_in = stand_ins(getattr(request, "param", "2016.11"))
    monkeypatch.setenv("EPIPHANY_HOME", str(stand_in.home))
    monkeypatch.delenv("EPIPHANY_HDF", raising=False)
    yield stand_in
    until(lambda: not stand_in.is_in_use)
    stand_in.mend()
    complaints, stand_in.complaints = stand_in.complaints, []
    assert complaints == []


@pytest.fixture
def sshd(board, tmp_path, monkeypatch):
    """The way to `board` over ssh. As on a stock board, a login has no variable that leads to the SDK."""
    needs(SSHD, "the package openssh-server")
    server = SshServer(tmp_path, os.environ.get("BOARD_PYTHON") or sys.executable, {})
    monkeypatch.setenv("PATH", f"{server.bin}:{os.environ['PATH']}")
    monkeypatch.setattr("epy.backends.link.SDK_FOLDERS", [str(tmp_path / "esdk"), f"{board.home}*"])
    yield server
    server.close()


@pytest.fixture(params=["child", "ssh"])
def name(request, board):
    """The name of a device that leads to `board`."""
    return request.getfixturevalue("sshd").url if request.param == "ssh" else "board"
