"""The firmware's routines on wide numbers, built for the host and called on whole arrays."""

import ctypes
import functools
import re
import runpy
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from toolchain import ROOT

FOLDER = ROOT / "device_runtime"
DTYPES = {"double": "f8", "int64_t": "i8", "uint64_t": "u8", "uint32_t": "u8"}
# What the chip would do if the two behaviours that no board has confirmed went the other way.
DOUBTED = ["-D__builtin_fmaf(a,b,c)=((a)*(b)+(c))", "-D__builtin_rintf=__builtin_roundf"]
CHECKED = "long_add long_subtract long_multiply long_power long_shift_left long_floor_divide".split()


def _signatures():
    found = re.findall(r"^(\w+) (\w+)\(([\w, ]+)\)", (FOLDER / "wide/wide.h").read_text(), re.MULTILINE)
    signatures = {name: (result, [p.split()[0] for p in rest.split(",")]) for result, name, rest in found}
    return signatures | {f"checked_{name}": ("int64_t", ["int64_t"] * 2) for name in CHECKED}


SIGNATURES = _signatures()


def _source():
    lines = [f'#include "{path}"' for path in sorted(FOLDER.glob("wide/*.c"))]
    for name, (result, parameters) in SIGNATURES.items():
        words = [
            f"(DoubleWords){{.bits = rows[{n}]}}.value" if kind == "double" else f"rows[{n}]"
            for n, kind in enumerate(parameters)
        ]
        call = f"{'double_bits' * (result == 'double')}({name}({', '.join(words)}))"
        body = f"wide_fault = 0, rows[0] = {call}, rows[1] = wide_fault"
        lines.append(f"void call_{name}(uint64_t *rows, int count) {{ for (; count--; rows += 3) {body}; }}")
    return "\n".join(lines)


class Routines:
    """Each is an attribute. A checked one gives None where it fails."""

    def __init__(self, flags):
        if not shutil.which("cc"):
            pytest.skip("needs a C compiler called cc")
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "machine.h").write_text(runpy.run_path(FOLDER / "generate.py")["header"]())
            (folder / "wide.c").write_text(_source())
            sources = [folder / "wide.c", FOLDER / "numeric/divide.c", FOLDER / "numeric/integer.c"]
            options = ["-O1", "-shared", "-fPIC", "-ffp-contract=off", f"-I{folder}", f"-I{FOLDER}", *flags]
            subprocess.run(["cc", *options, *sources, "-o", folder / "wide.so", "-lm"], check=True)
            self._library = ctypes.CDLL(str(folder / "wide.so"))

    def __getattr__(self, name):
        result, parameters = SIGNATURES[name]

        def call(*columns):
            rows = np.zeros((len(columns[0]), 3), np.uint64)
            for place, (column, kind) in enumerate(zip(columns, parameters, strict=True)):
                rows[:, place] = np.array(column, DTYPES[kind]).view(np.uint64)
            self._library[f"call_{name}"](rows.ctypes, len(rows))
            results = rows[:, 0].copy().view(DTYPES[result])
            return np.where(rows[:, 1], None, results) if name.startswith("checked_") else results

        return call


@functools.cache
def on_host(doubted=False):
    return Routines(DOUBTED if doubted else [])
