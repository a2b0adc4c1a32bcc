"""The kernels that `epy doctor` runs."""

# mypy: allow-untyped-defs

from typing import Any

import numpy as np

from epy import Kernel, coreid, numcores, offload, physical_coreid, reduce, sendrecv, split, sync
from epy.machine.protocol import CORES


@offload
def nothing():
    pass


@offload
def identity():
    return physical_coreid()


@offload
def integer_loop(steps):
    state = 1
    for i in range(steps):
        state = (state * 75 + i) % 65537
    return state


@offload
def dot(a, b):
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@offload
def alternating(steps):
    """The FPU multiplies ints and floats by turns, in two modes. Every float is exact."""
    whole, real, total = 3, 0.5, 0.0
    for i in range(steps):
        whole = (whole & 255) * (i & 63) + 1
        real = (whole & 15) * 0.25 + 1.0
        whole += (i & 31) * (whole & 7)
        total += real * real
    return whole, total


@offload
def bad_words(count):
    words = [0] * count
    bad = 0
    for pattern in (0x55555555, ~0x55555555):
        for i in range(count):
            words[i] = pattern ^ i
        for i in range(count):
            bad += words[i] != pattern ^ i
    return bad


@offload
def echo(data):
    return data


@offload
def ring(count):
    got = sendrecv([coreid()] * count, (coreid() + 1) % numcores(), source=(coreid() - 1) % numcores())
    return reduce(sum(got) * coreid(), "sum")


@offload
def barriers(count):
    for _ in range(count):
        sync()


@offload(spill=True, native=False)
def far_sum(data, stride):
    total = 0
    for i in range(0, len(data), stride):
        data[i] += 1
        total += data[i]
    return total


@offload(spill=True)
def far_streams(grid):
    """Both DMA channels carry lines in and out at once, and then one gathers a column."""
    items, total = grid.ravel(), 0
    for i in range(len(items)):
        items[i] ^= i >> 3
    for row in range(len(grid)):
        total += grid[row, 7]
    return total


@offload
def thirds(values):
    """Machine code divides by a literal with multiply-adds, which must round only once."""
    return (values / 3).tolist()


_HALVES = [i / 2 for i in range(200)]  # every partial sum is exact in single precision
_ALTERNATED = [alternating.py_func(301)] * CORES
_NOISE = np.random.default_rng(0).bytes(8192)
_FRACTIONS = np.random.default_rng(0).random(200, np.float32)
_TOO_BIG_FOR_A_CORE = np.arange(10_000, dtype=np.int32)
_GRID = _TOO_BIG_FOR_A_CORE.reshape(100, 100)

# A name, a kernel, its arguments, and the right answer by core.
SELF_TESTS: list[tuple[str, Kernel[..., Any], tuple[Any, ...], list[Any]]] = [
    ("identity", identity, (), list(range(CORES))),
    (
        "bytecode",
        offload(dot.py_func, native=False),
        (_HALVES, _HALVES),
        [dot.py_func(_HALVES, _HALVES)] * CORES,
    ),
    ("integers", integer_loop, (500,), [integer_loop.py_func(500)] * CORES),
    ("floats", dot, (_HALVES, _HALVES), [dot.py_func(_HALVES, _HALVES)] * CORES),
    ("the FPU's modes in bytecode", offload(alternating.py_func, native=False), (301,), _ALTERNATED),
    ("the FPU's modes in machine code", alternating, (301,), _ALTERNATED),
    (
        "fused multiply-add, which `native=False` divides without",
        thirds,
        (_FRACTIONS,),
        [(_FRACTIONS / 3).tolist()] * CORES,
    ),
    ("core memory", bad_words, (5000,), [0] * CORES),
    ("transfers", echo, (_NOISE,), [_NOISE] * CORES),
    (
        "turns at the link",
        echo,
        (split(_NOISE),),
        [_NOISE[at : at + 512] for at in range(0, len(_NOISE), 512)],
    ),
    ("mesh", ring, (64,), [sum(64 * ((core - 1) % CORES) * core for core in range(CORES))] * CORES),
    ("shared DRAM", far_sum, (_TOO_BIG_FOR_A_CORE, 100), [sum(range(1, 10_001, 100))] * CORES),
    ("DMA in both directions", far_streams, (_GRID,), [far_streams.py_func(_GRID.copy())] * CORES),
]

CALIBRATIONS: list[tuple[str, Kernel[..., Any], tuple[Any, ...]]] = [
    ("empty kernel", nothing.on(0), ()),
    ("1,000 integer steps", integer_loop.on(0), (1000,)),
    ("dot product of 200 floats", dot.on(0), (_HALVES, _HALVES)),
    ("1,000 updates in DRAM", far_sum.on(0), (_TOO_BIG_FOR_A_CORE, 10)),
    ("1,000 updates in DRAM, 16 cores", far_sum, (_TOO_BIG_FOR_A_CORE, 10)),
    ("1,000 barriers, 16 cores", barriers, (1000,)),
    ("4 KB to a neighbour, 2 cores", ring.on([0, 1]), (1024,)),
]
