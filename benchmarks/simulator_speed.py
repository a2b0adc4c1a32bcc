"""How fast the simulator runs on this computer. Needs the cross-compiler."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import epysim
import pytest

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from simulator.baremetal import PROGRAMS, Run, compile_c

REPEATS = 5
ALL_CORES = range(16)
BUSY = "volatile uint32_t rounds;\nint main(void) { return answer(rounds); }"
# Core 0 works while the others wait for it in the given way.
ONE_BUSY = """
volatile uint32_t rounds, done;
int main(void) {
    if (this_core() != 0) { %s; return 0; }
    uint32_t result = answer(rounds);
    for (unsigned core = 1; core < CORES; core++) *ON_CORE(core, &done) = 1;
    return result;
}
"""


def with_main(name: str, main: str) -> bytes:
    return bytes(compile_c((PROGRAMS / name).read_text() + main))


def measure(elf: bytes, variable: str, value: int) -> tuple[float, int]:
    """The best time for a run on 16 cores, and the instructions in it."""
    times = []
    for _ in range(REPEATS):
        run = Run(elf, ALL_CORES)
        run.set_word(variable, value)
        start = time.perf_counter()
        run.finish()
        times.append(time.perf_counter() - start)
    return min(times), sum(run.chip.counters(core)["instructions"] for core in ALL_CORES)


def report_throughput() -> None:
    workloads = {
        "integer code": (with_main("integers.c", BUSY), "rounds", 40),
        "floating-point code": (with_main("floats.c", BUSY), "rounds", 40),
        "Jacobi solver": (compile_c(PROGRAMS / "jacobi.c"), "sweeps", 1000),
    }
    for name, workload in workloads.items():
        seconds, instructions = measure(*workload)
        print(f"{name + ', 16 cores':<40}{instructions / seconds / 1e6:8.0f} million instructions a second")


def report_waiting() -> None:
    waits = {"halted": "", "asleep": '__asm__("idle")', "spinning": "while (!done) {}"}
    for name, wait in waits.items():
        seconds, _ = measure(with_main("integers.c", ONE_BUSY % wait), "rounds", 200)
        print(f"{'one core busy, 15 ' + name:<40}{seconds * 1e3:8.0f} ms")


def report_calls() -> None:
    chip = epysim.Chip()
    address = epysim.core_address(5, 0x4000)
    calls = {
        "Chip()": epysim.Chip,
        "write, 8 bytes": lambda: chip.write(address, bytes(8)),
        "read, 8 bytes": lambda: chip.read(address, 8),
        "run, with nothing to do": lambda: chip.run(1000),
    }
    for name, call in calls.items():
        print(f"{name:<40}{min(timeit.repeat(call, number=100, repeat=20)) * 1e4:8.1f} us")


def report_start_up() -> None:
    command = [sys.executable, "-c", "import epysim; epysim.Chip().run(1)"]
    with tempfile.TemporaryDirectory() as cache:
        for name in ("first process, compiling", "later process"):
            start = time.perf_counter()
            subprocess.run(
                command, env={**os.environ, "EPY_CACHE_DIR": cache}, check=True, capture_output=True
            )
            print(f"{name:<40}{time.perf_counter() - start:8.2f} s")


if __name__ == "__main__":
    try:
        report_throughput()
        report_waiting()
    except pytest.skip.Exception as missing:
        sys.exit(missing.msg)
    report_calls()
    report_start_up()
