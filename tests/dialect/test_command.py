import io
import json
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from epython.imports import is_host_script
from epython.launch import launch

HELLO = "import parallel\nprint coreid()+' of '+numcores()+' '+ishost()+' '+isdevice()"


@pytest.mark.parametrize(
    ("flags", "cores"),
    [
        ([], range(16)),
        (["-c", "ALL"], range(16)),
        (["-C", "3"], [3]),
        (["-c", "5,1,2"], [1, 2, 5]),
        (["-c", "1:3"], [1, 2, 3]),
        (["-d", "2", "-elf", "-srec"], [0, 1]),
    ],
)
def test_cores_keep_the_chips_own_numbers(run, flags, cores):
    assert sorted(run(HELLO, *flags).out.splitlines()) == sorted(
        f"[device {n}] {n} of {len(cores)} false true" for n in cores
    )


@pytest.mark.parametrize(
    "flags",
    [["-c", "16"], ["-c", "x"], ["-d", "17"], ["-c", "1", "-h", "1"], ["-d", "0"], ["-x"], ["-l", "f"]],
)
def test_bad_flags_get_one_line_and_a_failing_status(run, flags):
    ran = run(HELLO, *flags)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)


def test_help_sizes_source_and_times(run):
    assert "-pipein" in run(None).out and "-pipein" in run(None, "-help").out
    lines = run("print 1", "-s", "-pp", "-t", "-d", "2").out.splitlines()
    assert lines[1] == "print 1"
    assert re.fullmatch(
        r"\d+ bytes for code, \d+ bytes for symbol table \(\d+ entries\), \d+ bytes free", lines[2]
    )
    assert re.fullmatch(r"Core 1 completed in 0\.\d{6} seconds", lines[-1])
    assert run(None, "-d", "1", "-pipein", "import math\nprint sqrt(4)").out == "[device 0] 2.000000\n"


@pytest.fixture
def with_modules(tmp_path, monkeypatch):
    for path, text in {
        "near.py": "import far\nimport util\nsetting=5\ndef one():\n  return 1",
        "modules/middle.py": "def two():\n  return 2",
        "modules/util.py": "def oddSort(x, length=none):\n  native rtl_gc()",
        "elsewhere/far.py": "import near\ndef three():\n  return 3/setting_of_far\nsetting_of_far=1",
    }.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    monkeypatch.setenv("EPYTHONPATH", f"missing:{tmp_path / 'elsewhere'}")
    return "from near import nothing as much\nimport middle\nprint one()+two()+three()+setting+len(range(1))"


def test_imports_leak_every_name_from_wherever_they_are_found(run, with_modules):
    assert run(with_modules, "-d", "1").of(0) == ["13"]


def test_a_saved_program_runs_without_its_sources(run, with_modules, tmp_path):
    assert run(with_modules, "-o", "saved") == (0, "", "")
    for path in tmp_path.rglob("*.py"):
        path.unlink()
    assert run(None, "-l", "saved", "-d", "1").of(0) == ["13"]


def test_format_1_still_loads(run, tmp_path):
    body = json.dumps(
        {
            "main": {"filename": "a.py", "text": "import b\nprint c"},
            "modules": {"b": {"filename": "b.py", "text": "c=1"}},
        }
    )
    digest = "97decac8d246f286c8d324fa0b4508ecc63ffd7b01e41eb80d5731e2c605f39d"
    (tmp_path / "saved").write_text(f"epython program 1 {digest}\n{body}")
    assert run(None, "-l", "saved", "-d", "1").of(0) == ["1"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data[:-1], "damaged"),
        (lambda data: data.replace(b"print 1", b"print 2"), "damaged"),
        (lambda data: data.replace(b"program 1", b"program 2"), "newer epy"),
        (lambda data: b"\x03\x00\x14\x00", "not written by"),
        (lambda data: b"", "not written by"),
    ],
)
def test_a_foreign_or_damaged_file_is_refused(run, tmp_path, change, words):
    run("print 1", "-o", "saved")
    (tmp_path / "saved").write_bytes(change((tmp_path / "saved").read_bytes()))
    ran = run(None, "-l", "saved")
    assert (ran.status, ran.out) == (2, "") and words in ran.err


def test_saving_checks_the_program_and_never_overwrites_it(run, tmp_path):
    assert run("print (", "-o", "saved").status == 1 and not (tmp_path / "saved").exists()
    assert (
        run("print 1", "-o", "program.py").status == 2 and (tmp_path / "program.py").read_text() == "print 1"
    )


def test_input_gives_an_int_a_float_or_a_string(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("12\n1.5\n-3\n"))
    ran = run('a=input("n? ")\nb=INPUT()\nc=input()\nprint a+1+" "+b*2+" "+(c+1)\ninput()', "-c", "2")
    assert ran.out == "[device 2] n? device 2> device 2> [device 2] 13 3.000000 -31\ndevice 2> "
    assert ran.status == 1 and "EOFError" in ran.err


RING = """
    import parallel
    def triple(x):
        return 3*x
    me=coreid()
    right=(me+1)%numcores()
    left=(me+numcores()-1)%numcores()
    if me==0:
        send([1,2,3], right, 3)
        send(triple, right)
    data=recv(left, 2)
    data[2]=recv(left)+1
    f=recv(left)
    if me>0:
        send(data, right, 3)
        send(f, right)
    sync()
    print f(data[2])+" "+sendrecv(me*0.5, numcores()-1-me)+" "+ishost()
"""


@pytest.mark.parametrize(("device_cores", "virtual_cores"), [(5, 0), (0, 3), (16, 2)])
def test_messages_pass_between_device_cores_and_virtual_ones(run, device_cores, virtual_cores):
    count = device_cores + virtual_cores
    ran = run(RING, "-d", str(device_cores), "-h", str(virtual_cores))
    for me in range(count):
        is_virtual = me >= device_cores
        expected = f"{3 * (3 + (me or count))} {(count - 1 - me) / 2:f} {str(is_virtual).lower()}"
        assert ran.of(f"host {me - device_cores}" if is_virtual else me) == [expected]


def test_ctrl_c_ends_a_program_that_has_virtual_cores():
    command = [sys.executable, "-m", "epython", "-d", "1", "-h", "1", "-pipein", "x=input()"]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        process.stdout.read(1)
        time.sleep(0.5)  # for the other chip to start
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


def test_waiting_for_a_chip_that_starts_late_is_no_deadlock(run, monkeypatch):
    def launch_late(device, office, code, *details):
        time.sleep(0.8 * code.world.is_virtual)
        return launch(device, office, code, *details)

    monkeypatch.setattr("epython.cli.launch", launch_late)
    ran = run("import parallel\nprint sendrecv(coreid(), 1-coreid())", "-d", "1", "-h", "1")
    assert (ran.status, ran.of(0), ran.of("host 0")) == (0, ["1"], ["0"])


def test_nonblocking_sends(run):
    ran = run(
        """
        import parallel
        other=3-coreid()
        nonblocking_send(coreid()>1, other)
        sync()
        print probe(other)+" "+test_sent(other)
        sync()
        print recv(other)
        wait_sent(other)
        print probe(other)+" "+test_sent(other)+" "+sendrecv(none, coreid())
        """,
        "-c", "1,2",
    )  # fmt: skip
    assert ran.of(1) == ["true false", "true", "false true NONE"] and ran.of(2)[1] == "false"


def test_each_core_reduces_from_its_own_value_in_order_of_id(run):
    ran = run(
        """
        import parallel
        x=1e7/(coreid()+3)
        op="min"
        print reduce(x, "sum")
        print reduce(coreid(), "max")+" "+reduce(coreid()-4, op)+" "+reduce(coreid()+100, "prod")+" "+bcast(coreid(), 7)
        print reduce(1, "mean")
        """
    )
    values = [np.float32(1e7) / np.float32(core + 3) for core in range(16)]
    product = (np.prod(np.arange(100, 116, dtype=object)) + 2**31) % 2**32 - 2**31
    sums = [sum(values[:core] + values[core + 1 :], values[core]) for core in range(16)]
    assert len(set(sums)) > 1
    for core in range(16):
        assert ran.of(core) == [f"{sums[core]:f}", f"15 -4 {product} 7", "Operator mean not found", "16"]


def test_the_task_farm(run):
    ran = run(
        """
        import taskfarm
        initTaskFarm(1)
        if coreid()==1:
            execFunction(0, scaled, [1,2], 0.5)
            execFunction(2, nothing)
            execFunction(3, scaled, 5, 1, 2, 3, 4)
            execFunction(3, scaled, 7)
            while not testFunctionFinish(0):
                pass
            a=waitFunctionFinish(0)
            b=waitFunctionFinish(2)+" "+waitFunctionFinish(3)
            print a[1]+" "+b+" "+waitFunctionFinish(3)+testFunctionFinish(3)
            execFunction(2, nothing)
            shutdownTaskFarm()
        else:
            worker()
        def scaled(x, by=10):
            if len(x)==0: return x*by
            x[1]*=by
            return x
        def nothing():
            print "ran"
        """,
        "-d", "3", "-h", "1",
    )  # fmt: skip
    assert (ran.of(1), ran.of(2), ran.status) == (["1.000000 NONE 70 NONEfalse"], ["ran", "ran"], 0)


def test_an_exposed_array_can_be_read_but_not_written(run):
    ran = run(
        "import parallel\nimport concurrency\nif coreid()==0: expose([4,5], 1)\n"
        "else:\n  a=access(0)\n  print a[1]\n  a[0]=1",
        "-d",
        "2",
    )
    assert ran.of(1) == ["5"] and "line 7" in ran.err and "TypeError" in ran.err


@pytest.mark.parametrize(
    ("body", "flags", "words"),
    [
        (
            "send(1, 1-coreid())",
            ["-d", "2"],
            ["DeadlockError", "core 0, waiting in send() for core 1", "line 2"],
        ),
        ("recv(1-coreid())", ["-d", "1", "-h", "1"], ["DeadlockError", "waiting in recv() for core"]),
        ("if coreid()>0: sync()", [], ["DeadlockError", "waiting in sync()"]),
        (
            "if coreid()==1: print 1/0\nrecv(1)",
            ["-d", "1", "-h", "1"],
            ["Error from host virtual core 0: ZeroDivisionError"],
        ),
        ("if coreid()==3: print 1/0\nreduce(1, 'sum')", [], ["Error from core 3: ZeroDivisionError"]),
        ("send(1, 2)", ["-d", "2"], ["no core 2"]),
        ("send('text', 0)", ["-d", "1"], ["TypeError"]),
        ("reduce(1, 'sum')", ["-d", "1", "-h", "1"], ["virtual cores take no part"]),
    ],
)
def test_no_mistake_with_messages_hangs(run, body, flags, words):
    ran = run(f"import parallel\n{body}", *flags)
    assert ran.status == 1 and all(word in ran.err for word in words), ran.err


@pytest.mark.parametrize(
    "text, expected",
    [
        ("import kernels", True),
        ("import os, lib.deep as deep", True),
        ("from lib import (other,\n    deep)", True),
        ("from epython import offload", True),
        ("import parallel\nimport circle", False),
        ("# import kernels\nprint 'import epython'", False),
    ],
)
def test_a_host_script_may_reach_epython_through_its_modules(tmp_path, text, expected):
    (tmp_path / "lib").mkdir()
    files = {
        "kernels": "import epython",
        "lib/deep": "from . import deeper",
        "lib/deeper": "from ..kernels import *",
        "circle": "import circle",
    }
    for name, own in files.items():
        (tmp_path / f"{name}.py").write_text(own)
    assert is_host_script(str(tmp_path / "main.py"), text) is expected


def test_such_a_script_runs_on_the_host(tmp_path):
    (tmp_path / "kernels.py").write_text(
        "from epython import offload\n@offload(target=0)\ndef twice(x):\n    return 2 * x\n"
    )
    (tmp_path / "main.py").write_text("from kernels import twice\nprint twice(21)\n")
    done = subprocess.run(
        [sys.executable, "-m", "epython", tmp_path / "main.py"], capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("[42]\n", "")
