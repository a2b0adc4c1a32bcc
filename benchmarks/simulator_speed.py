"""How fast the simulator runs on this computer, in processor time. Needs the cross-compiler."""

import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import epysim
import pytest

import epy
from epy import coreid, numcores, offload, sendrecv

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from simulator.baremetal import PROGRAMS, Run, compile_c

REPEATS = 5
SWEEPS = 8500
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
        start = time.process_time()
        run.finish()
        times.append(time.process_time() - start)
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


@offload
def tiny_solver(sweeps):
    """Six points a core, so nearly all messages: both edges, and then the residual to every other core."""
    me, cores = coreid(), numcores()
    u, new, norm = [0.0] * 8, [0.0] * 8, 0.0
    u[0] = 1.0 if me == 0 else 0.0
    for _ in range(sweeps):
        if me > 0:
            u[0] = sendrecv(u[1], me - 1)
        if me < cores - 1:
            u[7] = sendrecv(u[6], me + 1)
        own = 0.0
        for i in range(1, 7):
            new[i] = 0.5 * (u[i - 1] + u[i + 1])
            own += (new[i] - u[i]) * (new[i] - u[i])
        norm = own
        for peer in range(cores):
            if peer != me:
                norm += sendrecv(own, peer)
        for i in range(1, 7):
            u[i] = new[i]
    return norm


def report_messages() -> None:
    with epy.Device("sim"):
        tiny_solver(1)
        seconds = min(timeit.repeat(lambda: tiny_solver(SWEEPS), timer=time.process_time, number=1, repeat=2))
    print(f"{f'tiny epy solver, {SWEEPS} sweeps':<40}{seconds:8.2f} s")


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
        seconds = min(timeit.repeat(call, timer=time.process_time, number=100, repeat=20))
        print(f"{name:<40}{seconds * 1e4:8.1f} us")


def time_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def report_start_up() -> None:
    command = [sys.executable, "-c", "import epysim; epysim.Chip().run(1)"]
    with tempfile.TemporaryDirectory() as cache:
        for name in ("first process, compiling", "later process"):
            start = time_of_children()
            subprocess.run(
                command, env={**os.environ, "EPY_CACHE_DIR": cache}, check=True, capture_output=True
            )
            print(f"{name:<40}{time_of_children() - start:8.2f} s")


if __name__ == "__main__":
    try:
        report_throughput()
        report_waiting()
    except pytest.skip.Exception as missing:
        sys.exit(missing.msg)
    report_messages()
    report_calls()
    report_start_up()
