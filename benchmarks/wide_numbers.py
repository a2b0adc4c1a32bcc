"""Simulated cycles of each operation in a loop with `bits=64`, and the bytes that it adds to a kernel."""

import numpy as np

import epy
from epy.profiling import count_cycles

COUNT = 100
OF_DOUBLES = (
    """a+b a*b a/b math.sqrt(a) a%b math.exp(a) math.log(a) math.sin(a) math.atan2(a,b) a**b""".split()
)
OF_INTS = "a+b a*b a//b a%b pow(a,b,2**61-1)".split()


def measured(expression, x, y):
    loop = f"for i in range(len(x)):\n  a, b = x[i], y[i]\n  x[i] = {expression}"
    with count_cycles() as counted:
        epy.offload(f"def kernel(x, y):\n import math\n {loop}\n return x", target=0, bits=64)(x, y)
    (linked,) = counted._tally.programs
    return np.array([counted.cycles[0] / COUNT, linked.size])


def main():
    rng = np.random.default_rng(1)
    print("| Operands | Operation | Cycles | Bytes |\n| --- | --- | --- | --- |")
    doubles = rng.uniform(0.5, 20, (2, COUNT))
    ints = rng.integers(2**39, 2**40, COUNT), rng.integers(2**19, 2**20, COUNT)
    for kind, expressions, operands in (("doubles", OF_DOUBLES, doubles), ("ints", OF_INTS, ints)):
        for expression in expressions:
            cycles, size = measured(expression, *operands) - measured("b", *operands)
            print(f"| {kind} | `{expression}` | {cycles:,.0f} | {size:,.0f} |")


main()
