import bdb
import io
import re
import sys
import traceback

import numpy as np
import pytest

import epy


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def session(monkeypatch, capsys):
    """Calls a function while the commands are typed, and gives its result and what each showed."""

    def run(call, commands):
        monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)
        monkeypatch.setattr(sys, "stdin", Terminal("\n".join([*commands.split("; "), ""])))
        result = call()
        shown = re.sub(r"(?<!-)> [^(\n]+\((\d+)\)", r"> \1 ", capsys.readouterr().out)
        return result, [part.strip() for part in shown.split("(epy) ")]

    return run


STEPPED = """
def scaled(x):
    doubled = 2 * x
    return doubled + 1

def kernel(items):
    total = 16777216.0
    if epy.coreid() == 0:
        breakpoint()
        total += scaled(0)
        total += scaled(1)
        for item in items:
            last = item
        epy.send(total, 1)
    else:
        name = "second"
        total = epy.recv(0)
    return total
"""


def test_steps_frames_breaks_and_other_cores(reused_device, session):
    kernel = epy.offload(STEPPED, target=[0, 1], device=reused_device, timeout=30)
    commands = (
        "p total, items; p last; n; n; p total; s; s; p doubled; up; p items; where; core 1; p name; core 5; core 0"
        "; b 13; b 1; c; p item; c; p last; clear; c"
    )
    result, shown = session(lambda: kernel([4, 5, 6]), commands)
    assert result == [16777220.0] * 2
    assert shown[0] == "> 9 kernel() on core 0\n-> breakpoint()"
    assert shown[1:3] == ["(16777216.0, [4, 5, 6])", "*** NameError: name 'last' is not defined"]
    assert [part.split()[1] for part in (*shown[3:5], *shown[6:8], shown[9])] == ["10", "11", "3", "4", "11"]
    assert (shown[5], shown[8], shown[10]) == ("16777216.0", "2", "[4, 5, 6]")  # the 1 was lost at 32 bits
    assert "> 11 kernel()" in shown[11] and "scaled()" in shown[11]
    assert shown[12:14] == ["> 17 kernel() on core 1\n-> total = epy.recv(0)", "'second'"]
    assert "has the cores 0, 1" in shown[14] and "no statement" in shown[17]
    assert (shown[19], shown[21]) == ("4", "4")


def test_each_core_halts_and_quitting_ends_the_launch(reused_device, session):
    def kernel():
        own = {"rank": epy.coreid(), "z": 1j}
        breakpoint()
        return own["rank"]

    kernel = epy.offload(kernel, target=[0, 1, 2], device=reused_device, timeout=30)
    result, shown = session(kernel, "own; c; own; c; own; c")
    assert result == [0, 1, 2] and shown[1::2] == [str({"rank": rank, "z": 1j}) for rank in range(3)]
    with pytest.raises(bdb.BdbQuit):
        session(kernel, "q")
    sys.stdin = io.StringIO()
    assert kernel() == [0, 1, 2]


def variables_of(error):
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return [
        (frame.f_code.co_name, dict(frame.f_locals))
        for frame in frames
        if "kernel text" in frame.f_code.co_filename
    ]


FAULTY = """
def other():
    junk, more = 99, 98
    return junk + more

def descend(n, items):
    if n < 0:
        never = 1
    return descend(n - 1, items) + n if n else items[5]

def kernel(a):
    names, total = {"a": 1}, other()
    return descend(2, [total])
"""


def test_a_fault_has_the_variables_of_each_call(reused_device):
    with pytest.raises(IndexError) as raised:
        epy.offload(FAULTY, target=0, device=reused_device, native=False)(7)
    assert variables_of(raised.value) == [
        ("kernel", {"a": 7, "names": {"a": 1}, "total": 197}),
        ("descend", {"n": 2}),
        ("descend", {"n": 1}),
        ("descend", {"n": 0, "items": [197]}),
    ]
    assert "return descend(2, [total])" in "".join(traceback.format_tb(raised.value.__traceback__))


def test_no_variable_has_a_value_that_machine_code_left_stale(reused_device):
    text = "def f(a):\n s = unread = 0\n for i in range(len(a)):\n  s += 60 // a[i]\n  unread = i\n return s"
    with pytest.raises(ZeroDivisionError) as raised:
        epy.offload(text, target=0, device=reused_device)(np.array([1] * 50 + [0]))
    ((_, found),) = variables_of(raised.value)
    assert (found["i"], found["s"], found.get("unread", 49)) == (50, 3000, 49)


def test_the_error_says_how_other_cores_failed(reused_device, python_device):
    for device, message in (
        (reused_device, "index 1 is out of range"),
        (python_device, "list index out of range"),
    ):
        with pytest.raises(ZeroDivisionError) as raised:
            epy.offload(lambda: [0][epy.coreid()] // 0, target=range(4), device=device)()
        assert raised.value.cores == (0, 1, 2, 3)
        assert re.search(rf"Cores 1-3 raised IndexError at line \d+: {message}", str(raised.value))


def test_printed_lines_may_be_labelled(reused_device, python_device, monkeypatch, capsys):
    def kernel():
        print("a\nb", end="")
        print("c")

    monkeypatch.setenv("EPY_LABEL", "1")
    for device in (reused_device, python_device):
        epy.offload(kernel, target=5, device=device)()
        assert capsys.readouterr().out == "[5] a\n[5] bc\n"
