"""Each failure gives one error that says what to do, and leaves the chip stopped and free."""

import errno
import os
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import epysim
import pytest
from board.kernels import forever, is_running, scaled, works
from board.ssh_server import new_key
from board.stand_in import RELEASES
from board.waiting import until

import epy
from epy.backends import agent, link
from epy.backends.board import Board
from epy.firmware import shipped
from epy.machine.protocol import CLOCK_HZ, DRAM

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parent.parent
DEBUGCMD, RESETCORE = 0xF0448, 0xF070C


def refusal(name="board"):
    with pytest.raises(epy.DeviceError) as raised:
        epy.Device(name)
    return str(raised.value)


def child_of(device):
    return device._engine.thread.mailbox.backend._link._process


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("epy.runtime.mailbox._CYCLES_TO_START", CLOCK_HZ // 4)
    monkeypatch.setattr("epy.runtime.mailbox._CYCLES_BETWEEN_PULSES", CLOCK_HZ // 20)


def test_no_sdk(monkeypatch, tmp_path):
    monkeypatch.delenv("EPIPHANY_HOME", raising=False)
    monkeypatch.setattr(link, "SDK_FOLDERS", [str(tmp_path)])
    assert f"no Epiphany SDK: there is no setup.sh in {tmp_path}" in refusal()


def test_a_script_fails_and_does_not_fall_back_to_the_simulator(tmp_path):
    run = subprocess.run(
        [sys.executable, "-c", "from board.kernels import scaled; print(scaled(1))"],
        cwd=TESTS,
        env=os.environ | {"EPY_DEVICE": "board", "EPIPHANY_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stdout) == (1, "")
    assert run.stderr.count("Traceback") == 1 and "no Epiphany SDK" in run.stderr


def test_no_platform_file(board, monkeypatch, tmp_path):
    monkeypatch.setenv("EPIPHANY_HDF", str(tmp_path / "gone.hdf"))
    assert "gone.hdf is missing" in refusal()


@pytest.mark.parametrize(
    "script, message",
    [("LD_LIBRARY_PATH=$EPIPHANY_HOME/bsps/current", "file too short"), ("if", "cannot run the SDK's")],
)
def test_a_damaged_sdk(monkeypatch, tmp_path, script, message):
    (tmp_path / "bsps/current").mkdir(parents=True)
    for file in ("libe-hal.so", "platform.hdf"):
        (tmp_path / "bsps/current" / file).touch()
    (tmp_path / "setup.sh").write_text(script)
    monkeypatch.setenv("EPIPHANY_HOME", str(tmp_path))
    monkeypatch.delenv("EPIPHANY_HDF", raising=False)
    assert message in refusal()


def test_no_library_comes_from_the_current_folder(board, monkeypatch, tmp_path):
    (tmp_path / "libc.so.6").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    with epy.Device("board") as device:
        assert works(device)


@pytest.mark.parametrize("board", RELEASES, indirect=True)
@pytest.mark.parametrize("code, advice", [(errno.ENOENT, "Epiphany driver"), (errno.EACCES, "udev rule")])
def test_no_device_node_or_no_permission(board, code, advice):
    board.node_error = code
    assert advice in refusal()


@pytest.mark.parametrize("board", ["2016.3", "2016.11", "2019.1"], indirect=True)
def test_a_hot_chip_is_not_taken_for_a_lack_of_permission(board):
    board.is_too_hot = True
    message = refusal()
    assert "the chip is too hot: check the fan" in message and "permission" not in message


def test_a_chip_that_gets_hot_works_again_once_it_has_cooled(board):
    with epy.Device("board") as device:
        board.is_too_hot = True
        for _ in range(2):
            with pytest.raises(epy.DeviceError, match="too hot"):
                works(device)
        board.is_too_hot = False
        until(lambda: not board.is_in_use)
        assert works(device)


@pytest.mark.parametrize("board", RELEASES, indirect=True)
def test_nothing_is_loaded_after_a_reset_that_failed(board):
    board.reset_error = errno.EINVAL
    assert "e_reset_system failed. Use the SDK that came with" in refusal()
    assert board.is_stopped


def test_nor_after_a_later_one(board):
    backend = Board("board")
    backend.reset(shipped().image)
    backend.start()
    board.reset_error = errno.EIO
    backend.reset(shipped().image)
    with pytest.raises(epy.DeviceError, match="e_reset_system failed"):
        backend.start()
    board.on_chip(lambda _: board._reset())


def test_a_second_user_is_refused_until_the_first_has_closed(board, sshd):
    with epy.Device("board") as first:
        assert f"in use by another epy device (process {child_of(first).pid} on" in refusal(sshd.url)
        assert works(first)
    with epy.Device(sshd.url) as second:
        assert works(second)


def test_firmware_that_never_answers(board, impatient):
    board.dead_cores = set(range(16))
    assert "no core answers. Switch the board off and on" in refusal()


def test_a_core_that_does_not_start(board, monkeypatch):
    monkeypatch.setattr("epy.runtime.mailbox._CYCLES_TO_START", CLOCK_HZ // 2)
    board.dead_cores = {6}
    assert refusal().startswith("core 6 did not start")


@pytest.mark.parametrize("register, values", [(DEBUGCMD, [1]), (RESETCORE, [1, 0])], ids=["halted", "reset"])
def test_a_core_that_dies_in_a_kernel(board, monkeypatch, register, values):
    monkeypatch.setattr("epy.runtime.mailbox._CYCLES_BETWEEN_PULSES", CLOCK_HZ // 20)
    with epy.Device("board") as device:
        future = forever.on([3, 4]).submit()
        until(lambda: is_running(board, 4))
        board.on_chip(lambda chip: chip.run(50_000))
        address = epysim.core_address(4, register)
        board.on_chip(lambda chip: [chip.write(address, value.to_bytes(4, "little")) for value in values])
        error = future.exception(30)
        assert str(error).startswith("core 4 stopped answering") and error.core == 4
        assert works(device)


def test_a_busy_core_is_not_taken_for_dead(board, monkeypatch):
    monkeypatch.setattr("epy.runtime.mailbox._CYCLES_BETWEEN_PULSES", CLOCK_HZ // 20)
    with epy.Device("board"), pytest.raises(TimeoutError):
        forever.on(timeout=0.6)()


def test_sigbus_ends_neither_the_script_nor_the_device(name, board):
    with epy.Device(name) as device:
        epy.define_on_device("lost", 1)
        future = forever.on(0).submit()
        until(lambda: is_running(board, 0))
        board.next_read = "sigbus"
        assert "(SIGBUS)" in str(future.exception(30))
        assert board.is_stopped
        assert works(device)
        with pytest.raises(NameError):
            epy.copy_from_device("lost")


def test_a_dropped_connection_fails_every_future_with_one_error(board, sshd):
    with epy.Device(sshd.url) as device:
        futures = [forever.on(core % 2).submit() for core in range(5)]
        until(lambda: is_running(board, 1))
        child_of(device).kill()
        errors = {future.exception(30) for future in futures}
        assert len(errors) == 1 and "the connection to the board was lost" in str(errors.pop())
        until(lambda: board.is_stopped and not board.is_in_use)
        keys = sshd.authorized_keys.read_text()
        sshd.authorized_keys.write_text("")
        with pytest.raises(epy.DeviceError, match="the login was refused"):
            scaled(1)
        sshd.authorized_keys.write_text(keys)
        assert works(device)


def test_a_board_that_locks_up(board, monkeypatch):
    with epy.Device("board") as device:
        with monkeypatch.context() as patch:
            patch.setattr(link, "SECONDS_TO_ANSWER", 0.3)
            board.next_read = "hangs"
            with pytest.raises(epy.DeviceError, match=r"has not answered for 0\.3 s"):
                scaled(1)
        assert works(device)


def test_when_the_host_is_killed_the_cores_stop_and_the_lock_is_freed(name, board):
    program = f"""
import epy.backends.link
from board.kernels import forever
epy.backends.link.SDK_FOLDERS = [{str(board.home)!r}]
future = forever.on(7, device={name!r}).submit()
print(flush=True)
future.result()
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=TESTS, stdout=subprocess.PIPE) as host:
        assert host.stdout.readline()
        until(lambda: is_running(board, 7))
        host.kill()
    until(lambda: board.is_stopped and not board.is_in_use)
    with epy.Device("board") as device:
        assert works(device)


def test_an_idle_host_keeps_the_chip_but_a_silent_one_loses_it(board, sshd, monkeypatch):
    monkeypatch.setattr(link, "SECONDS_OF_SILENCE", 1.0)
    with epy.Device(sshd.url) as device:
        with pytest.raises(subprocess.TimeoutExpired):
            child_of(device).wait(1.5)
        assert works(device)
        child_of(device).send_signal(signal.SIGSTOP)  # like a pulled cable, this closes nothing
        try:
            until(lambda: board.is_stopped and not board.is_in_use)
        finally:
            child_of(device).send_signal(signal.SIGCONT)


def test_a_refused_login(sshd):
    sshd.authorized_keys.write_text("")
    assert "the login was refused" in refusal(sshd.url)


def test_an_rsa_key_is_refused_with_advice_that_helps(sshd):
    def install_key(kind):
        sshd.key.unlink()
        sshd.authorized_keys.write_text(new_key(sshd.key, kind))

    install_key("rsa")
    advised = re.search(r"ssh-keygen -t (\w+)", refusal(sshd.url))[1]
    install_key(advised)
    with epy.Device(sshd.url) as device:
        assert works(device)


def test_ssh_may_ask_for_a_secret_only_at_a_terminal(board, sshd):
    subprocess.run(["ssh-keygen", "-q", "-p", "-a", "1", "-N", "sesame", "-f", sshd.key], check=True)
    keyboard, terminal = os.openpty()
    program = f"""
import os, epy.backends.link
from board.kernels import works
epy.backends.link.SDK_FOLDERS = [{str(board.home)!r}]
open(os.ttyname(1), "rb+", 0)  # it becomes the controlling terminal
try:
    epy.Device({sshd.url!r})
except epy.DeviceError as error:
    print(error, flush=True)
os.dup2(1, 0)
print("it works:", works({sshd.url!r}))
"""

    def shown_before(text, shown=b""):
        while text not in shown:
            assert select.select([keyboard], [], [], 30)[0], shown
            shown += os.read(keyboard, 1000)
        return shown

    streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen([sys.executable, "-c", program], cwd=TESTS, start_new_session=True, **streams):
        try:
            assert b"the login was refused" in shown_before(b"passphrase")
            os.write(keyboard, b"sesame\n")
            shown_before(b"it works: True")
        finally:
            os.close(keyboard)
            os.close(terminal)


def test_an_unknown_host_key(sshd):
    sshd.known_hosts.write_text("")
    assert "does not trust the board's host key" in refusal(sshd.url)


def test_a_board_that_is_off(sshd):
    sshd.close()
    assert "ssh cannot reach the board" in refusal(sshd.url)


def test_a_board_without_python(sshd):
    (sshd.board_bin / "python3").unlink()
    assert "the board has no python3" in refusal(sshd.url)


def test_a_login_that_never_starts_the_agent(sshd, monkeypatch):
    (sshd.board_bin / "python3").unlink()
    (sshd.board_bin / "python3").write_text("#!/bin/sh\nwhile read -r line; do :; done\n")
    (sshd.board_bin / "python3").chmod(0o755)
    monkeypatch.setattr(link, "SECONDS_TO_LOG_IN", 0.5)
    assert "the agent did not start within 0.5 s" in refusal(sshd.url)


def test_no_ssh_client(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Install the OpenSSH client" in refusal("ssh://127.0.0.1")


def test_the_users_ssh_configuration_applies(sshd):
    with epy.Device("ssh://parallella") as device:
        assert works(device)


@pytest.mark.parametrize(
    "address",
    ["", "-V", "-u@host", "user@-host", "a b@host", "host;true", "$(true)", "`true`", "host\n", "user:word@host",
     "host:0", "host:65536", "host:ssh", "host/folder", "höst", "[::1"],
)  # fmt: skip
def test_an_odd_address_never_reaches_ssh(address, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "must be ssh://user@host[:port]" in refusal(f"ssh://{address}")


def test_names_are_never_part_of_the_remote_command():
    plain, full = (link.agent_command(name, False) for name in ("ssh://host", "ssh://me@[::1]:2222"))
    assert full[-7:] == ["-l", "me", "-p", "2222", "--", "::1", plain[-1]]


def test_another_version_of_the_protocol_is_refused(monkeypatch):
    monkeypatch.setattr(agent, "VERSION", 99)
    assert "the agent speaks version 1, and the host 99" in refusal()


@pytest.mark.parametrize(
    "address, size",
    [(DRAM + 2, 4), (DRAM, 6), (DRAM + 0xFFFFFC, 8), (DRAM + 0x2000000, 4), (0x80807FFC, 8), (0x80C00000, 4),
     (0x808F0400, 8)],
)  # fmt: skip
def test_the_agent_refuses_a_write_that_would_break_on_hardware(board, address, size):
    backend = Board("board")
    backend.write(address, bytes(size))
    with pytest.raises(epy.DeviceError, match=f"refused to access {size} bytes at {address:#x}"):
        backend.read(DRAM, 4)


def test_the_agent_aligns_reads(board):
    backend = Board("board")
    backend.write(DRAM + 4, bytes(range(12)))
    assert backend.read(DRAM + 7, 6) == bytes(range(3, 9))
    backend.close()
