"""Kernels on the stand-in, through the real agent."""

import os
import random
import signal
import subprocess
import sys
import time
from importlib.metadata import requires
from pathlib import Path

import epysim
import numpy as np
import pytest
from board.kernels import forever, is_running, scaled, works
from board.stand_in import RELEASES
from board.waiting import until
from packaging.requirements import Requirement

import epy
from epy.backends import agent
from epy.backends.link import Link
from epy.firmware import shipped
from epy.machine import protocol

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parent.parent
CTIMER0 = 0xF0438


@epy.offload(spill=True)
def a_bit_of_everything(piece, big):
    if epy.coreid() == 2:
        print("sum", epy.reduce(sum(piece), "sum"))
    else:
        epy.reduce(sum(piece), "sum")
    big[epy.coreid()] += 100
    return piece, big[-3:], big[epy.coreid()]


@epy.offload
def count(n):
    total = 0
    for i in range(n * (epy.coreid() + 1)):
        total ^= i
    return total


@pytest.mark.parametrize("board", RELEASES, indirect=True)
def test_every_release_of_the_sdk(board, capsys, monkeypatch):
    monkeypatch.setenv("EHAL_GDBSERVER", "yes")
    data, big = list(range(100)), np.arange(40_001, dtype=np.uint8)
    with epy.Device("board"):
        results = a_bit_of_everything(epy.split(data), big)
    assert [piece for piece, *_ in results] == [piece.tolist() for piece in np.array_split(data, 16)]
    assert [(tail.tolist(), own) for _, tail, own in results] == [
        ([62, 63, 64], 100 + core) for core in range(16)
    ]
    assert big[:17].tolist() == [*range(100, 116), 16]
    assert capsys.readouterr().out == "sum 4950\n"
    assert board.is_stopped


@pytest.mark.parametrize("board", RELEASES, indirect=True)
def test_every_release_loads_in_a_login_that_has_not_run_its_setup(sshd):
    with epy.Device(sshd.url) as device:
        assert works(device)


@pytest.mark.parametrize("way", ["child", "ssh"])
def test_part_of_the_device_tests(way, request):
    """.ci/run runs the rest."""
    request.getfixturevalue("sshd" if way == "ssh" else "board")  # or skip
    options = ["--release", "2015.1", "--chaos", "1"]
    files = ["memory/test_spilling.py"]
    if way == "ssh":
        options = ["--ssh", "--python", os.environ.get("BOARD_PYTHON") or sys.executable]
        files = ["language/test_text.py"]
    tests = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--epy-device={device}", *files]
    run = subprocess.run([sys.executable, "board/run.py", *options, "--", *tests], cwd=TESTS)
    assert run.returncode == 0


def test_errors_timeouts_and_deadlocks_leave_the_device_usable(name):
    with epy.Device(name) as device:
        epy.define_on_device("row", [1.5, 2.5])
        with pytest.raises(ZeroDivisionError) as raised:
            epy.offload("def f():\n    return 1 // (epy.coreid() - 9)")()
        assert raised.value.core == 9
        with pytest.raises(TimeoutError):
            forever.on(timeout=0.05)()
        with pytest.raises(epy.DeadlockError):
            epy.offload("def f():\n    return epy.recv(1 - epy.coreid())", target=[0, 1])()
        assert works(device)
        assert epy.copy_from_device("row") == [[1.5, 2.5]] * 16


def test_cores_that_have_had_no_time_to_run_are_not_taken_for_deadlocked(board, monkeypatch):
    @epy.offload(target=[0, 1])
    def chatter():
        for i in range(2000):
            epy.send(i, 0) if epy.coreid() else epy.recv(1)

    def run_until_both_wait(chip):
        waiting = shipped().addresses["waiting"]
        while not all(any(chip.read(epysim.core_address(core, waiting), 2)) for core in (0, 1)):
            assert chip.run(1)

    with epy.Device("board"):
        with monkeypatch.context() as stalled:
            stalled.setattr("board.stand_in.CYCLES_PER_READ", 0)
            stalled.setattr("board.stand_in.CYCLES_WHILE_HOST_IS_QUIET", 0)
            future = chatter.submit()
            until(
                lambda: board.on_chip(
                    lambda chip: chip.run(10) and chip.state(0) == chip.state(1) == "running"
                )
            )
            board.on_chip(run_until_both_wait)
            time.sleep(0.45)  # several looks
        assert future.result(30) == [None, None]


@pytest.fixture
def round_trips(monkeypatch):
    """Also makes a wait so long that a busy machine cannot add to them."""
    trips, request = [], Link.request
    monkeypatch.setattr(Link, "request", lambda *arguments: trips.append(1) or request(*arguments))
    monkeypatch.setattr("epy.backends.board.WAIT_MILLISECONDS", 600_000)
    monkeypatch.setattr("epy.runtime.mailbox._CYCLES_BETWEEN_PULSES", 600 * protocol.CLOCK_HZ)
    return trips


def test_a_warm_launch_takes_one_round_trip_although_its_cores_end_at_different_times(name, round_trips):
    with epy.Device(name):
        count(1)
        round_trips.clear()
        results = count(1001)
        assert len(round_trips) == 1
    assert results == [np.bitwise_xor.reduce(np.arange(1001 * (core + 1))) for core in range(16)]


def test_new_work_cuts_a_wait_short(board, round_trips):
    with pytest.raises(KeyError), epy.Device("board"):
        forever.on(0).submit()
        until(lambda: is_running(board, 0))
        assert scaled.on([1, 2]).submit(5).result(20) == [0, 5]
        raise KeyError  # so that the device does not wait for the kernel


def test_a_profile_counts_past_the_timers_32_bits(board):
    def skip_most_of_a_period(chip):
        address = epysim.core_address(0, CTIMER0)
        left = int.from_bytes(chip.read(address, 4), "little")
        chip.write(address, (1000).to_bytes(4, "little"))
        chip.run(2000)
        return left - 1000

    def skip_three_times(chip):
        if not skipped:
            chip.run(100_000)  # into the kernel
            skipped.extend(skip_most_of_a_period(chip) for _ in range(3))

    skipped = []
    with epy.Device("board"):
        with epy.profile() as plain:
            count.on(0)(100_000)
        board.before_read = skip_three_times
        with epy.profile() as long:
            count.on(0)(100_000)
    assert long.seconds > 21
    # Each of the timer's interrupts, and of the host's, takes a few cycles.
    assert long.cycles[0] - sum(skipped) == pytest.approx(plain.cycles[0], abs=500)


def test_the_runtime_keeps_clear_of_the_dram_that_e_hal_wipes():
    assert protocol.FAR_HEAPS + protocol.CORES * protocol.FAR_HEAP_BYTES <= protocol.DRAM + 0x1000000


def test_ctrl_c_stops_the_kernel_but_not_the_connection(name, board):
    program = f"""
import epy, epy.backends.link
from board.kernels import forever, works
epy.backends.link.SDK_FOLDERS = [{str(board.home)!r}]
with epy.Device({name!r}) as device:
    epy.define_on_device("kept", 7)
    try:
        future = forever.on(5).submit()
        print("started", flush=True)
        future.result()
    except KeyboardInterrupt:
        print(works(device), epy.copy_from_device("kept", target=5))
"""
    command = [sys.executable, "-c", program]
    with subprocess.Popen(
        command, cwd=TESTS, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as host:
        assert host.stdout.readline() == "started\n"
        until(lambda: is_running(board, 5))
        os.killpg(host.pid, signal.SIGINT)  # as a terminal does
        assert host.communicate(timeout=30)[0] == "True [7]\n"


def test_the_agent_is_valid_python_3_4():
    vermin = [Path(sys.executable).with_name("vermin"), "-t=3.4-", "--violations", "--no-tips", "-p=1"]
    assert subprocess.run([*vermin, agent.__file__]).returncode == 0
    assert Path(agent.__file__).read_bytes().isascii()


def test_a_board_does_not_install_numba():
    wanted = [Requirement(text) for text in requires("epy")]
    on_arm = {"platform_machine": "armv7l", "extra": ""}
    names = {each.name for each in wanted if not each.marker or each.marker.evaluate(on_arm)}
    assert "numpy" in names and not names & {"numba", "llvmlite"}


def test_a_seed_gives_the_simulators_random_numbers(board):
    draw = epy.offload(lambda _: random.getrandbits(30))

    def drawn(name, seed):
        with epy.Device(name, seed=seed):
            return draw(0) + list(draw.map(range(20))) + draw(0)

    assert drawn("board", 1) == drawn("sim", 1) != drawn("board", 2)
