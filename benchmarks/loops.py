"""Simulated cycles for one pass of five small loops, beside ePython's instruction counts for the same."""

from epy.profiling import count_cycles
from epy import offload


@offload
def count(n):
    i = 0
    while i < n:
        i += 1


@offload
def dot(n, a, b):
    s, i = 0.0, 0
    while i < n:
        s = s + a[i] * b[i]
        i += 1
    return s


@offload
def stencil(n, a, b):
    i = 1
    while i < n:
        b[i] = 0.5 * (a[i - 1] + a[i + 1])
        i += 1
    return b[1]


def add(x, y):
    return x + y


@offload
def call(n):
    s = i = 0
    while i < n:
        s = add(s, i)
        i += 1
    return s


@offload
def mandelbrot(n, cr, ci):
    zr, zi, i = 0.0, 0.0, 0
    while i < n:
        if zr * zr + zi * zi > 4.0:
            break
        t = zr * zr - zi * zi + cr
        zi = 2.0 * zr * zi + ci
        zr = t
        i += 1
    return i


DATA = [0.25 * i for i in range(130)]
# Each loop, its other arguments, and the instructions that ePython 2.0 (6a5afb1) takes for one pass.
LOOPS = [
    (count, (), 1824),
    (dot, (DATA, DATA[::-1]), 4771),
    (stencil, (DATA, DATA[::-1]), 5758),
    (call, (), 4176),
    (mandelbrot, (-0.1, 0.2), 9951),
]


def cycles_per_pass(kernel, arguments):
    """The difference between 120 passes and 20."""
    totals = []
    for passes in (20, 120):
        with count_cycles() as counted:
            kernel.on(0)(passes, *arguments)
        totals.append(counted.cycles[0])
    return (totals[1] - totals[0]) / 100


if __name__ == "__main__":
    print(f"{'loop':<12}{'epy, simulated cycles':>23}{'ePython, instructions':>24}{'ratio':>8}")
    for kernel, arguments, theirs in LOOPS:
        ours = cycles_per_pass(kernel, arguments)
        print(f"{kernel.__name__:<12}{ours:>23.1f}{theirs:>24,}{theirs / ours:>8.1f}")
