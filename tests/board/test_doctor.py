import errno
import re
import subprocess
import sys

import epysim
import pytest

from epy.backends.simulated import SimulatedChip
from epy.cli import main
from epy.machine.protocol import CORE_BYTES, CORES, RING_BYTES, RINGS

pytestmark = pytest.mark.slow


def test_the_report_has_each_step_and_both_kinds_of_cycles(sshd, capsys):
    assert main(["doctor", "--device", sshd.url]) == 0
    report = capsys.readouterr().out
    steps = re.findall(r"^ok +([^:]+):", report, re.MULTILINE)
    assert steps[:5] == ["agent", "SDK", "lock", "chip", "firmware"] and "mesh" in steps
    measured, simulated = re.search(r"integer steps +([\d,]+) +([\d,]+) ", report).groups()
    # The stand-in's chip is the simulator too; only the host's interrupts can differ.
    assert abs(int(measured.replace(",", "")) - int(simulated.replace(",", ""))) < 100


def test_the_report_ends_at_the_step_that_fails(board, capsys):
    board.node_error = errno.EACCES
    assert main(["doctor", "--device", "board"]) == 1
    *_, before, last = capsys.readouterr().out.splitlines()
    assert before.startswith("ok      lock") and last.startswith("FAILED") and "no permission" in last


def test_the_self_test_finds_a_bad_word_of_memory(board, capsys, monkeypatch):
    monkeypatch.setattr("board.stand_in.CYCLES_WHILE_HOST_IS_QUIET", 0)  # or a slow host may miss the kernel
    board.before_read = lambda chip: chip.write(epysim.core_address(11, CORE_BYTES // 2 + 4096), bytes(4))
    assert main(["doctor", "--device", "board"]) == 1
    assert "FAILED  core memory: wrong answers from core 11\n" in capsys.readouterr().out


def test_a_board_needs_no_numba(board):
    program = (
        "import sys; sys.modules.update(numba=None, llvmlite=None); import epy.cli; "
        "sys.exit(epy.cli.main(['doctor', '--device', 'board']))"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert re.search(r"Cycles +measured\n", run.stdout) and "The simulator needs Numba" in run.stdout


def test_without_numba_the_simulator_says_so(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "numba", None)
    assert main(["doctor", "--device", "sim"]) == 1
    assert "FAILED  the simulator needs Numba" in capsys.readouterr().out


def test_a_feature_that_fails_is_named_with_the_way_round(capsys, monkeypatch):
    write = SimulatedChip.write

    def losing_the_rings(chip, address, data):
        is_a_value = RINGS <= address < RINGS + 2 * CORES * RING_BYTES and len(data) > 4
        write(chip, address, data[:-4] if is_a_value else data)

    monkeypatch.setattr("epy.commands.doctor_kernels.SELF_TESTS", [])
    monkeypatch.setattr(SimulatedChip, "write", losing_the_rings)
    assert main(["doctor", "--device", "sim"]) == 1
    failures = re.findall(r"^FAILED +(.*)\n +(.*)", capsys.readouterr().out, re.MULTILINE)
    assert [(what[:13], way) for what, way in failures] == [
        ("rings in DRAM", "The way round: Pass arguments in place of channels.")
    ]
