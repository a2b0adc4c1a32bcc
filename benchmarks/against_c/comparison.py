"""Runs a kernel and its C twin on the same simulator, and checks that they agree."""

import contextlib
import copy
import functools
import itertools
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from epysim import core_address
from simulator.baremetal import Run, compile_c
from toolchain import tool

import epy
from epy.profiling import count_cycles

HERE = Path(__file__).parent
RUNTIME = HERE.parents[1] / "device_runtime"
DATA = 0x4100  # in other banks than the code
TIMED_FLOATS, TIMED_INTS = 0x10, 0x80010  # CONFIG
FAIR = [f"-I{RUNTIME}", "-mno-soft-cmpsf", "-mshort-calls", "-ffixed-r32", "-ffixed-r33"]
STRICT = ["-ffp-contract=off"]
LOOSE = ["-ffp-contract=fast", "-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"]
MAIN = """
#include "{twins}"
uint32_t cycles;
{kind} result;
int main(void)
{{
    __asm__ volatile("mov r32, %0\\n\\tmov r33, %1" : : "r"({floats}), "r"({ints}));
    WRITE_SPECIAL(config, {config});
    WRITE_SPECIAL(ctimer0, ~0u);
    {call};
    cycles = read_clock();
    return 0;
}}
"""
C_TYPES = {float: ("float", np.float32), int: ("int", np.int32), np.uint32: ("uint32_t", np.uint32)}


class Row(NamedTuple):
    name: str
    c: int
    flags: str
    machine_code: int

    @property
    def ratio(self):
        return self.machine_code / self.c


def on_epy(function, arguments, **options):
    """The result, and the cycles of the whole launch on one core."""
    with count_cycles() as counted:
        (result,) = epy.offload(function, target=0, **options)(*copy.deepcopy(arguments))
    return result, counted.cycles[0]


@functools.cache
def _division():
    """The firmware's division and square root, built as the firmware is. The file lasts as long as the process."""
    built = tempfile.NamedTemporaryFile(suffix=".o")  # noqa: SIM115
    flags = [*FAIR, *STRICT, "-O2", "-ffreestanding", "-mfp-mode=round-nearest", "-fno-strict-aliasing"]
    subprocess.run([tool("gcc"), *flags, "-c", RUNTIME / "numeric/divide.c", "-o", built.name], check=True)
    return built


def in_c(name, arguments, place, like, flags, twins=HERE / "twins.c"):
    """The result, which is the array at `place` or else a number `like` this, and the cycles of the call."""
    sizes = [-(-value.nbytes // 8) * 8 if isinstance(value, np.ndarray) else 0 for value in arguments]
    addresses = list(itertools.accumulate(sizes, initial=DATA))
    given = [f"(void *){at}" if size else repr(value) for value, size, at in zip(arguments, sizes, addresses)]  # noqa: B905
    kind, dtype = C_TYPES.get(type(like), C_TYPES[int])
    source = MAIN.format(
        twins=twins,
        kind=kind,
        floats=TIMED_FLOATS,
        ints=TIMED_INTS,
        config=TIMED_INTS if "-mfp-mode=int" in flags else TIMED_FLOATS,
        call=f"{'result = ' * (place is None)}{name}({', '.join(given)})",
    )
    run = Run(compile_c(source, *FAIR, *flags, _division().name))
    for value, size, at in zip(arguments, sizes, addresses):  # noqa: B905
        if size:
            run.chip.write(core_address(0, at), value.tobytes().ljust(size, b"\0"))
    run.finish()
    if place is None:
        return np.uint32(run.word("result")).view(dtype), run.word("cycles")
    data = run.chip.read(core_address(0, addresses[place]), like.nbytes)
    return np.frombuffer(data, like.dtype).reshape(like.shape), run.word("cycles")


def compare(function, arguments, place, fastmath=False, reorders=False):
    """One that `reorders` its sums, as NumPy's functions do, need not give the very bits, and nor need its twin."""
    result, cycles = on_epy(function, arguments[: function.__code__.co_argcount], fastmath=fastmath)
    has_floats = any(np.asarray(value).dtype.kind in "fc" for value in arguments)
    twins = []
    for level, mode in itertools.product(["-O2", "-O3"], ["round-nearest", *["int"] * (not has_floats)]):
        flags = [level, f"-mfp-mode={mode}", *(LOOSE if fastmath or reorders else STRICT)]
        # GCC 12.2 has internal errors on some loops with some of these flags.
        with contextlib.suppress(subprocess.CalledProcessError):
            theirs, their_cycles = in_c(function.__name__, arguments, place, result, flags)
            ours = np.asarray(result, theirs.dtype)
            np.testing.assert_allclose(ours, theirs, rtol=1e-4 * reorders, atol=1e-4 * (fastmath or reorders))
            twins.append((their_cycles, level))
    return Row(function.__name__, *min(twins), cycles)
