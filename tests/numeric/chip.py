"""The numeric routines, compiled as the firmware is and run on the simulator."""

import functools
import os
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import epysim
import numpy as np
from numeric import builds
from toolchain import tool

RECORDS_AT_ONCE = 1400

# These two have no code of their own. The routines that do all use them.
ROUTINES = [name for name in builds.SIGNATURES if name not in ("int_multiply", "int_multiply_overflows")]


class Run(NamedTuple):
    results: np.ndarray
    cycles: np.ndarray
    stack_bytes: int


def output_of(name, *arguments):
    return subprocess.run([tool(name), *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


class Build:
    def __init__(self, *make_settings):
        cross = tool("gcc").removesuffix("gcc")
        self._folder = tempfile.TemporaryDirectory()
        folder = Path(self._folder.name)
        self.objects = [folder / f"numeric/{source.name}.o" for source in builds.SOURCES]
        settings = [f"BUILD={folder}", f"CROSS={cross}", f"PYTHON={sys.executable}", *make_settings]
        make = ["make", "-s", "-j2", "-C", builds.FOLDER.parent, *settings, *self.objects]
        subprocess.run(make, check=True, env=os.environ | {"MAKEFLAGS": ""})
        self.elf = folder / "numeric.elf"
        link = ["-nostdlib", "-Wl,-N,-Ttext=0,-e0,--no-warn-rwx-segments", "-o", self.elf]
        output_of("gcc", *link, builds.HERE / "driver.S", *self.objects)
        table = map(str.split, output_of("nm", self.elf).splitlines())
        self.symbols = {name: int(address, 16) for address, _, name in table}
        assert self.symbols["_end"] <= self.symbols["records"]
        self.chip = epysim.Chip()

    @functools.cached_property
    def pieces(self):
        """{name: (bytes, names that it refers to)} for every function and table."""
        sizes = re.findall(r"^\w+ (\w+) \w _(\S+)$", output_of("nm", "-S", self.elf), re.MULTILINE)
        listing = output_of("objdump", "-r", *self.objects)
        sections = dict(re.findall(r"FOR \[\.text\.(\S+)\]:\n(.*?)\n\n", listing, re.DOTALL))
        reference = re.compile(r" (?:_|\.text\.|\.rodata\.)([\w.]+)")
        return {name: (int(size, 16), set(reference.findall(sections.get(name, "")))) for size, name in sizes}

    def bytes_needed(self, name):
        """The size of a routine with everything that it uses."""
        needed = [name]
        for piece in needed:
            needed += self.pieces[piece][1] - set(needed)
        return sum(self.pieces[piece][0] for piece in needed)

    def run(self, name, *arguments):
        words = builds.to_words(name, arguments)
        records = np.hstack([words, np.zeros_like(words)])
        stack_bytes = 0
        for start in range(0, len(records), RECORDS_AT_ONCE):
            stack_bytes = max(stack_bytes, self._run_records(name, records[start : start + RECORDS_AT_ONCE]))
        return Run(builds.from_words(name, records[:, :2].copy()), records[:, 2], stack_bytes)

    def _run_records(self, name, records):
        """Fill in `records`, and return how many bytes of stack were written."""
        symbols = self.symbols
        self.chip.load(self.elf, [0])
        address = epysim.core_address(0, symbols["records"])
        job = struct.pack("<2I", symbols[f"_{name}"], symbols["records"] + records.nbytes)
        self.chip.write(epysim.core_address(0, symbols["job"]), job)
        self.chip.write(address, records.tobytes())
        self.chip.start(0)
        self.chip.run(10_000 * len(records))
        assert self.chip.state(0) == "halted", f"{name} did not return"
        records.flat = np.frombuffer(self.chip.read(address, records.nbytes), np.uint32)
        return symbols["stack_top"] - self.chip.counters(0)["lowest_sp"]


build = functools.cache(Build)
