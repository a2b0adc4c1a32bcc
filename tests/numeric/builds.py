"""The numeric routines, compiled and called on whole arrays."""

import ctypes
import functools
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).resolve().parent
FOLDER = HERE.parent.parent / "device_runtime/numeric"
SOURCES = sorted(FOLDER.glob("*.c"))
COMMON_FLAGS = ["-std=gnu11", "-ffp-contract=off", "-Wall", "-Wextra", "-Werror", f"-I{FOLDER}"]

# What the chip would do if the two behaviours that no board has confirmed went the other way.
DOUBTED_FLAGS = ["-D__builtin_fmaf(a,b,c)=((a)*(b)+(c))", "-D__builtin_rintf=__builtin_roundf"]

DTYPES = {"float": "f4", "int32_t": "i4", "uint32_t": "u4", "uint64_t": "u8", "bool": "u4"}


def _signatures():
    """{name: (result type, argument types)} for every routine that takes only numbers."""
    header = (FOLDER / "numeric.h").read_text()
    found = re.findall(r"^(?:ALWAYS_INLINE )?(\w+) (\w+)\(([\w, ]+)\)", header, re.MULTILINE)
    found.append(("int32_t", "int_multiply", "int32_t a, int32_t b"))
    return {name: (result, [p.split()[0] for p in rest.split(",")]) for result, name, rest in found}


SIGNATURES = _signatures()


def _adapters():
    """C functions that give every routine the same type: two words in, two words out."""
    lines = ['#include "numeric.h"']
    for name, (result, parameters) in SIGNATURES.items():
        words = (f"bits_float({w})" if p == "float" else w for p, w in zip(parameters, "ab", strict=False))
        call = f"{name}({', '.join(words)})"
        call = f"float_bits({call})" if result == "float" else call
        lines.append(f"uint64_t call_{name}(uint32_t a, uint32_t b) {{ (void)b; return {call}; }}")
    return "\n".join(lines)


def to_words(name, arguments):
    """Arguments as rows of two words."""
    columns = np.broadcast_arrays(*(np.atleast_1d(argument) for argument in arguments))
    words = np.zeros((len(columns[0]), 2), np.uint32)
    for index, (column, kind) in enumerate(zip(columns, SIGNATURES[name][1], strict=True)):
        words[:, index] = column.astype(DTYPES[kind]).view(np.uint32)
    return words


def from_words(name, words):
    dtype = DTYPES[SIGNATURES[name][0]]
    return words.view(dtype)[:, 0].copy()


class Host:
    """The routines as attributes, built by the system's compiler and run with denormals flushed."""

    def __init__(self, flags):
        compiler = shutil.which("cc")
        if not compiler:
            pytest.skip("needs a C compiler called cc")
        if platform.machine().lower() not in ("x86_64", "aarch64", "arm64"):
            pytest.skip("can flush denormals only on x86-64 and AArch64")
        with tempfile.TemporaryDirectory() as folder:
            # One translation unit compiles several times faster than a dozen.
            source, library = Path(folder, "all.c"), Path(folder, "numeric.so")
            source.write_text("".join(f'#include "{p}"\n' for p in [*SOURCES, HERE / "host.c"]) + _adapters())
            command = [compiler, "-O1", "-shared", "-fPIC", *COMMON_FLAGS, *flags]
            subprocess.run([*command, source, "-o", library, "-lm"], check=True)
            self.library = ctypes.CDLL(str(library))

    def __getattr__(self, name):
        def call(*arguments):
            words = to_words(name, arguments)
            self.library.apply(self.library[f"call_{name}"], words.ctypes, len(words))
            return from_words(name, words)

        return call


@functools.cache
def host(doubted=False):
    return Host(DOUBTED_FLAGS if doubted else [])
