import os
import pty
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PRELUDE = """
import sys, threading, time
import epy, epy.streaming.progress

epy.streaming.progress.DELAY_SECONDS = epy.streaming.progress.REDRAW_SECONDS = 0.01

@epy.offload
def work(x):
    return x

@epy.offload(timeout=0.2)
def endless():
    while True:
        pass

def slowly(items):
    for item in items:
        time.sleep(0.02)
        yield item
"""
EVERYTHING = """
for result in slowly(work.map(range(5), prefetch=8)):
    print("[bold]line", end=" ", flush=True)
    time.sleep(0.02)
    print(result)
list(slowly(work.stream(range(12), chunk=3)))
try:
    endless()
except TimeoutError:
    print(sys.stdout is sys.__stdout__, threading.active_count(), "rich" in sys.modules)
"""
PRINTED = [f"[bold]line {n}" for n in range(5)]


def run(tmp_path, text, terminals, **variables):
    """What the streams named in `terminals` showed, and what went to the others, which are one pipe."""
    (tmp_path / "script.py").write_text(PRELUDE + text)
    ours, theirs = pty.openpty()
    reading, writing = os.pipe()
    streams = {name: theirs if name in terminals else writing for name in ("stdout", "stderr")}
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "EPY_DEVICE": "sim", "EPY_PROGRESS": "1"}
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"], env=environment | variables, **streams
    ) as process:
        os.close(theirs)
        os.close(writing)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, open(reading) as pipe:
            with pytest.raises(OSError):  # how a terminal says that its other end has closed
                while data := terminal.read(4096):
                    shown += data
            piped = pipe.read()
    assert process.returncode == 0, (shown, piped)
    return shown.decode(), piped


def left_on_the_screen(shown):
    lines, row = [""], 0
    for part in re.findall(r"\x1b\[[0-9;?]*\w|\n|[^\x1b\r\n]+", shown):
        row += (part == "\n") - (part == "\x1b[1A")
        lines += [""] * (row + 1 - len(lines))
        if part == "\x1b[2K":
            lines[row] = ""
        elif part[0] not in "\x1b\n":
            lines[row] += part
    return "\n".join(lines).strip().split("\n")


def test_bars_on_a_terminal_make_way_for_output_and_leave_nothing(tmp_path):
    shown, _ = run(tmp_path, EVERYTHING, ["stdout", "stderr"])
    assert re.search(r"work .* \d/5 items  [\d.]+/s  queue [1-4]/8", shown)
    assert re.search(r"work .* \d/4 pieces  [\d.]+/s  queue \d/16384", shown)
    assert re.search(r"endless .* [\d.,]+M cycles  [\d.,]+M/s  queue 0/64", shown)
    assert left_on_the_screen(shown) == [*PRINTED, "True 2 True"]


def test_output_that_goes_to_a_pipe_stays_there(tmp_path):
    shown, piped = run(tmp_path, EVERYTHING, ["stderr"])
    assert "items" in shown and left_on_the_screen(shown) == [""]
    assert piped.splitlines() == [*PRINTED, "True 2 True"]


def test_silence_in_a_pipe(tmp_path):
    assert run(tmp_path, EVERYTHING, [], FORCE_COLOR="1")[1].splitlines() == [*PRINTED, "True 2 False"]


@pytest.mark.parametrize("option, setting", [("False", "1"), ("True", "0")])
def test_bars_can_be_turned_off(tmp_path, option, setting):
    script = f"list(slowly(work.map(range(5), progress={option})))"
    assert run(tmp_path, script, ["stderr"], EPY_PROGRESS=setting) == ("", "")


@pytest.mark.parametrize("terminals", [["stderr"], []])
def test_closing_says_what_it_waits_for_only_on_a_terminal(tmp_path, terminals):
    script = "epy.runtime.closing.SECONDS_IN_SILENCE = 0\nendless.on(timeout=0.6).submit()\nwork.submit(1)"
    shown, piped = run(tmp_path, script, terminals)
    message = "epy: waiting for the launch of 'endless' and 1 more before closing; Ctrl-C stops it"
    assert (shown.strip(), piped) == (message if terminals else "", "")
