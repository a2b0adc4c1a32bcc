"""Builds small Epiphany programs that stand alone, and runs them."""

import functools
import struct
import subprocess
import tempfile
from pathlib import Path

import epysim
from toolchain import tool

PROGRAMS = Path(__file__).parent / "programs"
C_FLAGS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    "-ffreestanding",
    "-fno-tree-loop-distribute-patterns",
    f"-I{PROGRAMS}",
]
LINK_FLAGS = ["-nostdlib", "-Wl,--no-warn-rwx-segments", f"-T{PROGRAMS / 'core.ld'}"]
CYCLE_LIMIT = 10**9


@functools.cache
def _link(source, suffix, flags):
    with tempfile.TemporaryDirectory() as folder:
        main, elf = Path(folder) / f"main{suffix}", Path(folder) / "main.elf"
        main.write_text(source)
        command = [tool("gcc"), *C_FLAGS, *LINK_FLAGS, *flags, PROGRAMS / "start.S", main, "-lgcc", "-o", elf]
        subprocess.run(command, check=True)
        return elf.read_bytes()


def compile_c(source, *flags):
    """The ELF for C source, given as text or as a path."""
    text = source.read_text() if isinstance(source, Path) else source
    return _link(f'#include "chip.h"\n{text}', ".c", ("-O2", *flags))


def assemble(body):
    """The ELF for a `main` in assembly, with | between instructions on one line. It halts at its end."""
    lines = body.replace("|", "\n")
    return _link(f".global _main\n.balign 8\n_main:\n{lines}\ntrap 4\n", ".s", ())


class Run:
    """A program loaded on a new chip. `run["name"]` is the address of a C variable or a label."""

    def __init__(self, elf, cores=(0,), **options):
        self.chip = epysim.Chip(**options)
        self.cores = list(cores)
        self._symbols = self.chip.load(elf, self.cores)

    def __getitem__(self, name):
        return self._symbols.get(f"_{name}", self._symbols.get(name))

    def start(self):
        for core in self.cores:
            self.chip.start(core)
        return self

    def finish(self):
        """Start the cores, and run until they have all stopped."""
        if self.start().chip.run(CYCLE_LIMIT):
            raise TimeoutError("the program did not stop")
        return self

    def register(self, name, core=0):
        return self.chip.registers(core)[name]

    def words(self, name, count, core=0):
        return list(
            struct.unpack(f"<{count}I", self.chip.read(epysim.core_address(core, self[name]), 4 * count))
        )

    def word(self, name, core=0):
        return self.words(name, 1, core)[0]

    def set_word(self, name, value, cores=None):
        for core in self.cores if cores is None else cores:
            self.chip.write(epysim.core_address(core, self[name]), struct.pack("<I", value))
