"""`epy profile`."""

import json
import re
import sys

import pytest
from toolchain import ROOT

from epy.cli import main

SCRIPT = """
import sys, epy

@epy.offload(target=[0, 1])
def count(n):
    total = 0
    for i in range(n):
        total += i
    return total

print(__name__, sys.argv[1:], count(1000)[0])
"""
EPYTHON = """
from parallel import *
i = 0
while i < 300 * (coreid() + 1):
    i += 1
if coreid() == 1:
    send(i, 0)
elif coreid() == 0:
    print recv(1)
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [])  # the command changes these three
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("EPY_DEVICE", "sim")

    def run_command(text, *words):
        (tmp_path / "job.py").write_text(text)
        return main(["profile", *words]), *capsys.readouterr()

    return run_command


def test_a_script_gets_its_arguments_and_every_form_is_saved(run, tmp_path):
    status, out, _ = run(
        SCRIPT, "-o", "p.html", "job.py", "-o", "p.json", "--output=p.trace.json", "-o", "p.txt", "x", "-o"
    )
    assert status == 0
    assert out.startswith("__main__ ['x', '-o'] 499500\n") and "job.py:8  total += i" in out
    assert out.endswith((tmp_path / "p.txt").read_text())
    assert json.loads((tmp_path / "p.json").read_text())["totals"][0]["name"] == "count"
    assert json.loads((tmp_path / "p.trace.json").read_text())["traceEvents"]
    assert (tmp_path / "p.html").read_text().startswith("<!DOCTYPE html>")


@pytest.mark.parametrize(
    "ending, status, complaint",
    [
        ("sys.exit(3)", 3, ""),
        ("1 / 0", 1, 'File "job.py", line 12'),
        ("raise KeyboardInterrupt", 130, "Keyboard"),
    ],
)
def test_a_script_that_fails_is_still_shown(run, ending, status, complaint):
    got, out, err = run(SCRIPT + ending, "job.py")
    assert got == status and "total += i" in out and complaint in err and "runpy" not in err


@pytest.mark.parametrize(
    "words", [["job.py", "-o", "p.pdf"], ["job.py", "-o", "nowhere/p.html"], ["missing.py"]]
)
def test_mistakes_are_found_before_the_script_runs(run, words):
    status, out, err = run(SCRIPT, *words)
    assert (status, out) == (2, "") and words[-1] in err and err.count("\n") == 1


def test_a_whole_program_runs_on_every_core(run):
    status, out, _ = run("from epy import coreid\nif coreid() == 15:\n    print('last')\n", "job.py")
    assert status == 0 and out.startswith("last\n") and "job.py:3" in out


def test_a_script_that_imports_its_kernels_runs_on_the_host(run, tmp_path):
    (tmp_path / "its_kernels.py").write_text(
        "import epy\n@epy.offload(target=0)\ndef seven():\n    return 7\n"
    )
    script = "from its_kernels import seven\nprint(seven())\n"
    assert re.match(
        r"\[7\]\n[\d,]+ simulated cycles .*\nseven was limited by", run(script, "job.py")[1], re.S
    )


def test_a_program_outside_the_subset_is_not_quietly_left_on_the_host(run):
    _, out, err = run("print(eval('{1: 2}'))\n", "job.py")
    assert out.startswith("{1: 2}\nNo kernel") and "it ran on the host" in err


def test_another_device(run):
    status, out, _ = run(
        SCRIPT.replace("target=", "device='python', target="), "job.py", "--device", "python"
    )
    assert status == 0 and "The python device has no cycles" in out


@pytest.mark.parametrize("flags", [[], ["-codeshared"]])
def test_an_epython_program(run, tmp_path, flags):
    status, out, _ = run(EPYTHON, "--epython", "-o", "p.json", "job.py", "-d", "2", *flags)
    assert status == 0 and out.startswith("[device 0] 600\n")
    document = json.loads((tmp_path / "p.json").read_text())
    (source,) = document["sources"]
    lines = {line["text"].strip(): line for line in source["lines"]}
    assert lines["i += 1"]["cycles"][1] == pytest.approx(2 * lines["i += 1"]["cycles"][0], rel=0.05)
    assert lines["print recv(1)"]["waiting"][0] == document["cores"][0]["waiting"] > 0
    assert sum(line["cycles"][0] for line in source["lines"]) == document["cores"][0]["cycles"]
    assert ["send", [0]] in [[item["name"], item["peers"]] for item in document["cores"][1]["messages"]]
    (receiving,) = (item for item in document["cores"][0]["messages"] if item["name"] == "recv")
    assert receiving["received"][0][:2] == [1, 4] and receiving["waited_for"]["core"] == 1


def test_an_epython_program_without_the_flag_gets_a_hint(run):
    status, _, err = run(EPYTHON, "job.py")
    assert status == 1 and "--epython" in err


def test_the_example_has_the_three_faults_that_the_docs_say(run, tmp_path):
    status, out, _ = run((ROOT / "examples/heat.py").read_text(), "job.py", "-o", "p.json")
    assert status == 0 and out.startswith("total heat: 28,000\n")  # 280 points at 100, and none is lost
    document = json.loads((tmp_path / "p.json").read_text())
    first = document["cores"][0]
    assert first["waiting"] > first["cycles"] / 3
    assert "rates[step]" in max(document["sources"][0]["lines"], key=lambda line: sum(line["dram"]))["text"]
    assert first["memory"][-1]["variables"]["history"] > 8 * 480


def test_a_python_2_host_script(run):
    script = "from epython import offload\n@offload(target=[0])\ndef f(n):\n    return n * 7\nprint f(6)\n"
    status, out, _ = run(script, "--epython", "job.py")
    assert status == 0 and out.startswith("[42]\n") and "job.py:4  return n * 7" in out
