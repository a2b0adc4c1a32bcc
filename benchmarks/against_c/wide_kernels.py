"""Kernels for `bits=64`, and their comparison with the twins in wide_twins.c."""

import subprocess
import tempfile

import numpy as np
from comparison import FAIR, HERE, RUNTIME, STRICT, Row, in_c, on_epy
from kernels import n_body
from toolchain import tool


def dot(n, a, b, out):
    s = 0.0
    for i in range(n):
        s = s + a[i] * b[i]
    out[0] = s
    return out


def modular_power(numbers):
    numbers[0] = pow(int(numbers[0]), int(numbers[1]), int(numbers[2]))
    return numbers


def modular_power_by_hand(numbers):
    base, exponent, modulus, power = numbers[0], numbers[1], numbers[2], 1
    while exponent:
        if exponent & 1:
            power = power * base % modulus
        base = base * base % modulus
        exponent >>= 1
    numbers[0] = power
    return numbers


def cases():
    doubles = np.random.default_rng(1).uniform
    return [
        (dot, (500, doubles(-1, 1, 500), doubles(-1, 1, 500), np.zeros(1)), 3),
        (n_body, (16, doubles(-1, 1, (16, 3)), doubles(1, 3, 16), np.zeros((16, 3))), 3),
        (modular_power, (np.array([3**38, 2**61 - 3, 2**61 - 1]),), 0),
        (modular_power_by_hand, (np.array([3**18, 2**61 - 3, 10**9 + 7]),), 0),
    ]


def _square_root(folder):
    """The firmware's, without the operators that would take the place of GCC's."""
    flags = [*FAIR, *STRICT, "-O2", "-ffreestanding", "-mfp-mode=round-nearest", "-ffunction-sections"]
    flags += [f"-D__{name}df3=own_{name}" for name in ("add", "sub", "mul", "div")]
    sources = [RUNTIME / path for path in ("wide/doubles.c", "wide/longs.c")]
    only_the_root = ["-r", "-nostdlib", "-Wl,--gc-sections,-u,_double_sqrt"]
    subprocess.run([tool("gcc"), *flags, *only_the_root, *sources, "-o", f"{folder}/root.o"], check=True)
    return f"{folder}/root.o"


def compare(function, arguments, place):
    result, cycles = on_epy(function, arguments, bits=64)
    twins = []
    with tempfile.TemporaryDirectory() as folder:
        root = _square_root(folder)
        for level in ("-O2", "-O3"):
            flags = [level, "-mfp-mode=round-nearest", *STRICT, root]
            theirs, their_cycles = in_c(
                function.__name__, arguments, place, result, flags, HERE / "wide_twins.c"
            )
            np.testing.assert_array_equal(result, theirs)
            twins.append((their_cycles, level))
    return Row(function.__name__, *min(twins), cycles)
