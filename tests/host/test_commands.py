import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def epy(tmp_path):
    def run(source, *arguments):
        (tmp_path / "program.py").write_bytes(source if isinstance(source, bytes) else source.encode())
        return subprocess.run(
            [sys.executable, "-m", "epy", *arguments], cwd=tmp_path, capture_output=True, text=True
        )

    return run


PROGRAM = """\
import math
from epy import coreid, reduce

SCALE = 2
calls = 0

def scaled(x, by=SCALE):
    global calls
    calls += 1
    return x * by

if __name__ == "__main__":
    total = reduce(scaled(coreid()), "sum")
    if coreid() == 0:
        print(f"é {total} {calls} {math.sqrt(16)}")
"""


def test_run_runs_a_whole_program_on_every_core(epy):
    done = epy(PROGRAM, "run", "program.py", "--cycles")
    assert (done.returncode, done.stdout) == (0, "é 240 1 4.0\n")
    assert "simulated cycles" in done.stderr


def test_run_reads_a_file_as_cpython_does(epy):
    saved = ("# coding: latin-1\n" + PROGRAM).replace("    ", "\t").replace("\n", "\r\n").encode("latin-1")
    assert epy(saved, "run", "program.py", "--target", "3,6-7").stdout == "é 6 1 4.0\n"


@pytest.mark.parametrize(
    ("source", "arguments", "status", "words"),
    [
        (
            "x = [1]\nx[1]",
            [],
            1,
            'IndexError: index 1 is out of range for length 1\nOn core 0:\n  File "program.py", line 2',
        ),
        ("def f(): return y\nf()\ny = 1", [], 1, "NameError: name 'y' is not defined"),
        ("x = open('f')", [], 1, "CompileError: open() is not supported"),
        ("while True: pass", ["--timeout", "0.05"], 1, "TimeoutError"),
        ("", ["--target", "16"], 2, "'16' is not a core"),
    ],
)
def test_run_fails_with_a_message_and_no_traceback_of_its_own(epy, source, arguments, status, words):
    done = epy(source, "run", "program.py", *arguments)
    assert done.returncode == status and words in done.stderr and "Traceback" not in done.stderr


def test_a_missing_file_gets_one_line(epy):
    done = epy("", "dis", "missing.py")
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "missing.py" in done.stderr


SCRIPT = """\
from epy import offload

@offload
def dot(a, b):
    s = 0.0
    for i in range(len(a)):
        s += a[i] * b[i]
    return s

@offload
def never_called(x):
    return x + 1

print("output", dot([1.0], [2.0]))
"""


def test_dis_shows_typed_bytecode_beside_the_source(epy):
    shown = epy(SCRIPT, "dis", "program.py").stdout
    loop = shown.split("7 | s += a[i] * b[i]\n")[1].splitlines()
    assert [line.split()[1] for line in loop[:4]] == ["get_word", "get_word", "mul_float", "add_float"]
    assert "dot(a: list[float], b: list[float])" in shown and "never_called(x: Any)" in shown
    assert "output" not in shown


def test_dis_shows_typed_ir_beside_the_source(epy):
    shown = epy(SCRIPT, "dis", "--ir", "program.py").stdout
    loop = shown.split("7 | s += a[i] * b[i]\n")[1].splitlines()
    assert [line.strip() for line in loop[:4]] == [
        "%1: float = a[i]",
        "%2: float = b[i]",
        "%3: float = %1 * %2",
        "s: float = s + %3",
    ]
    assert (
        "def dot(a: list[float], b: list[float]) -> float:" in shown and "def never_called(x: Any)" in shown
    )
    assert "# loop header, depth 1" in shown and "get_word" not in shown


@pytest.mark.parametrize("mistake, name", [("int('x')", "ValueError"), ("1 +", "SyntaxError")])
def test_dis_shows_a_host_scripts_own_error_as_python_does(epy, mistake, name):
    done = epy(f"{SCRIPT}{mistake}\n", "dis", "program.py")
    assert done.returncode == 1 and 'program.py", line 15' in done.stderr and f"{name}: " in done.stderr
    assert "dis.py" not in done.stderr


def test_dis_quotes_any_source_on_an_ascii_terminal(epy, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert 'print(f"? {total}' in epy(PROGRAM, "dis", "program.py").stdout


def test_dis_takes_a_whole_program_too(epy):
    assert "10 | return x * by" in epy(PROGRAM, "dis", "program.py").stdout


def test_run_says_how_to_run_a_host_script(epy):
    done = epy("import epy\nwith epy.Device():\n    epy.offload(lambda: 1)()\n", "run", "program.py")
    assert done.returncode == 1 and "run it as: python program.py" in done.stderr


LOOPS = """
import epy

@epy.offload
def f(a):
    total = 0.0
    for x in a:
        total += x
    for x in a:
        epy.sync()
    return total

f([1.0])
"""


def test_dis_shows_machine_code_and_why_a_loop_has_none(epy):
    shown = epy(LOOPS, "dis", "program.py").stdout
    assert re.search(r"0x7\w+  fadd r\d+, r\d+, r\d+ +; line 8", shown)
    assert "This loop stays in bytecode because of a message (line 10)." in shown
