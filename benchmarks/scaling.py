"""How much sooner sixteen cores finish than one, in simulated cycles."""

import math
import random

import numpy as np

import epy
from epy import coreid, numcores, offload, reduce, sendrecv
from epy.profiling import count_cycles


@offload
def mandelbrot(size, limit):
    steps = 0
    for row in range(coreid(), size, numcores()):
        for column in range(size):
            cr, ci = 3.0 * column / size - 2.0, 2.4 * row / size - 1.2
            zr, zi, i = 0.0, 0.0, 0
            while i < limit and zr * zr + zi * zi <= 4.0:
                zr, zi, i = zr * zr - zi * zi + cr, 2.0 * zr * zi + ci, i + 1
            steps += i
    return reduce(steps, "sum")


@offload
def darts(count):
    hits = 0
    for _ in range(count // numcores()):
        hits += random.random() ** 2 + random.random() ** 2 < 1.0
    return reduce(hits, "sum") / count


@offload
def potential(position):
    total = 0.0
    for i in range(coreid(), len(position), numcores()):
        for j in range(len(position)):
            dx, dy = position[j, 0] - position[i, 0], position[j, 1] - position[i, 1]
            total += 1.0 / math.sqrt(dx * dx + dy * dy + 0.01)
    return reduce(total, "sum")


@offload
def jacobi(points, sweeps):
    """A rod between two fixed temperatures. Each sweep swaps the edges, and adds up the residual of all cores."""
    me, last = coreid(), numcores() - 1
    own = (points + last - me) // numcores()
    old, new = np.zeros(own + 2, np.float32), np.zeros(own + 2, np.float32)
    old[0] = new[0] = 1.0 if me == 0 else 0.0
    old[-1] = new[-1] = 10.0 if me == last else 0.0
    residual = 0.0
    for _ in range(sweeps):
        for side in range(2):
            if side == me % 2 and me < last:
                old[-1] = sendrecv(old[-2], me + 1)
            elif side != me % 2 and me > 0:
                old[0] = sendrecv(old[1], me - 1)
        residual = 0.0
        for i in range(1, own + 1):
            new[i] = 0.5 * (old[i - 1] + old[i + 1])
            error = new[i] - old[i]
            residual += error * error
        residual = reduce(residual, "sum")
        old, new = new, old
    return residual


COMPUTE_BOUND = [
    (mandelbrot, (128, 100)),
    (darts, (100_000,)),
    (potential, (np.random.default_rng(0).uniform(-1, 1, (256, 2)).astype(np.float32),)),
]


def cycles(kernel, arguments):
    """On one core, and on the slowest of sixteen, once the cores have the kernel."""
    results, spent = [], []
    for cores in (1, 16):
        kernel.on(range(cores))(*arguments)
        with count_cycles() as counted:
            results.append(kernel.on(range(cores))(*arguments)[0])
        spent.append(max(counted.cycles))
    assert math.isclose(*results, rel_tol=0.01 if kernel is darts else 1e-4), results
    return spent


if __name__ == "__main__":
    print("| Kernel | One core | Sixteen | Times faster |\n| --- | --- | --- | --- |")
    with epy.Device("sim"):
        for kernel, arguments in [*COMPUTE_BOUND, (jacobi, (1000, 1000))]:
            one, sixteen = cycles(kernel, arguments)
            print(f"| `{kernel.__name__}` | {one:,} | {sixteen:,} | {one / sixteen:.1f} |")
