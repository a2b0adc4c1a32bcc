"""C programs give the same answer on the simulator as on this computer."""

import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from simulator.baremetal import PROGRAMS, Run, compile_c

# Unfused and unreordered, single-precision arithmetic has only one right answer.
EXACT = "-ffp-contract=off"
ROUNDS = 5


@functools.cache
def host_answer(name):
    compiler = shutil.which("cc") or pytest.skip("needs a C compiler for this computer")
    main = f'#include <stdio.h>\nint main(void) {{ printf("%u", answer({ROUNDS})); }}'
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "program"
        source = (PROGRAMS / name).read_text() + main
        subprocess.run(
            [compiler, "-O1", EXACT, "-xc", "-", "-o", program], input=source, text=True, check=True
        )
        return int(subprocess.run([program], capture_output=True, check=True).stdout)


@pytest.mark.parametrize("optimisation", ["-O1", "-Os", "-O2", "-O3"])
@pytest.mark.parametrize("name", ["integers.c", "floats.c"])
def test_the_answer_is_the_hosts(name, optimisation):
    source = (PROGRAMS / name).read_text() + f"int main(void) {{ return (int)answer({ROUNDS}); }}"
    assert Run(compile_c(source, EXACT, optimisation)).finish().register("r0") == host_answer(name)


def test_code_runs_from_dram_and_from_another_core():
    source = """
    __attribute__((section(".dram"), noipa, long_call))
    static int far(int n) { return n < 2 ? 1 : n * far(n - 1); }
    __attribute__((noipa)) static int near(int n) { return 3 * n + 1000; }
    int main(void) { return this_core() ? 0 : ON_CORE(5, &near)(far(6)); }"""
    run = Run(compile_c(source), [0, 5]).finish()
    assert run.register("r0") == 3 * 720 + 1000
    assert run.chip.counters(0)["remote_fetch_stalls"] > 5000
