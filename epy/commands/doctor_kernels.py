"""The kernels that `epy doctor` runs."""

# mypy: allow-untyped-defs

from typing import Any, NamedTuple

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


@offload
def to_ints(values):
    return [(int(x), round(x)) for x in values]


@offload
def product(a, b):
    return a * b


@offload
def doubled(values):
    return (values.astype(np.float32) * 2).tolist()


@offload
def squared(matrix):
    return (matrix @ matrix).ravel().tolist()


_HALVES = [i / 2 for i in range(200)]  # every partial sum is exact in single precision
_ALTERNATED = [alternating.py_func(301)] * CORES
_NOISE = np.random.default_rng(0).bytes(8192)
_FRACTIONS = np.random.default_rng(0).random(200, np.float32)
_TOO_BIG_FOR_A_CORE = np.arange(10_000, dtype=np.int32)
_GRID = _TOO_BIG_FOR_A_CORE.reshape(100, 100)
_NEAR_TIES = [0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 0.75, -0.75, 8388607.5]
_MATRIX = np.arange(144, dtype=np.float32).reshape(12, 12) % 7
_NO_MACHINE_CODE = "Use @offload(native=False)"


class SelfTest(NamedTuple):
    name: str
    kernel: Kernel[..., Any]
    arguments: tuple[Any, ...]
    expected: list[Any]  # by core
    way_round: str = ""  # if it fails


SELF_TESTS = [
    SelfTest("identity", identity, (), list(range(CORES))),
    SelfTest(
        "bytecode",
        offload(dot.py_func, native=False),
        (_HALVES, _HALVES),
        [dot.py_func(_HALVES, _HALVES)] * CORES,
    ),
    SelfTest("integers", integer_loop, (500,), [integer_loop.py_func(500)] * CORES),
    SelfTest("floats", dot, (_HALVES, _HALVES), [dot.py_func(_HALVES, _HALVES)] * CORES),
    SelfTest("the FPU's modes in bytecode", offload(alternating.py_func, native=False), (301,), _ALTERNATED),
    SelfTest("the FPU's modes in machine code", alternating, (301,), _ALTERNATED, _NO_MACHINE_CODE),
    SelfTest(
        "fused multiply-add",
        thirds,
        (_FRACTIONS,),
        [(_FRACTIONS / 3).tolist()] * CORES,
        _NO_MACHINE_CODE,
    ),
    SelfTest("rounding to ints", to_ints, (_NEAR_TIES,), [to_ints.py_func(_NEAR_TIES)] * CORES),
    SelfTest("results too small for a float become 0", product, (2.0**-100, 2.0**-30), [0.0] * CORES),
    SelfTest(
        "hardware loops", doubled, (_GRID[0],), [doubled.py_func(_GRID[0].copy())] * CORES, _NO_MACHINE_CODE
    ),
    SelfTest(
        "products of matrices", squared, (_MATRIX,), [squared.py_func(_MATRIX)] * CORES, "Write @ as loops"
    ),
    SelfTest("core memory", bad_words, (5000,), [0] * CORES),
    SelfTest("transfers", echo, (_NOISE,), [_NOISE] * CORES),
    SelfTest(
        "turns at the link",
        echo,
        (split(_NOISE),),
        [_NOISE[at : at + 512] for at in range(0, len(_NOISE), 512)],
    ),
    SelfTest("mesh", ring, (64,), [sum(64 * ((core - 1) % CORES) * core for core in range(CORES))] * CORES),
    SelfTest("shared DRAM", far_sum, (_TOO_BIG_FOR_A_CORE, 100), [sum(range(1, 10_001, 100))] * CORES),
    SelfTest(
        "DMA in both directions",
        far_streams,
        (_GRID,),
        [far_streams.py_func(_GRID.copy())] * CORES,
        _NO_MACHINE_CODE,
    ),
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
