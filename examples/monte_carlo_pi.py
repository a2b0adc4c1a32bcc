"""Estimates pi by throwing darts. Each core has its own random numbers, so the host sends none."""

import math
import random

from epy import numcores, offload, reduce


@offload
def estimate(darts, seed):
    random.seed(seed)
    hits = 0
    for _ in range(darts):
        x, y = random.random(), random.random()
        if x * x + y * y < 1.0:
            hits += 1
    return 4 * reduce(hits, "sum") / (darts * numcores())


if __name__ == "__main__":
    print("    darts  estimate    error")
    for darts in (20, 200, 2_000, 20_000):
        by_core = estimate(darts, seed=darts)
        print(f"{darts * len(by_core):9,}  {by_core[0]:8.5f}  {abs(by_core[0] - math.pi):7.5f}")
