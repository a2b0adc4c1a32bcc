"""Redefines resident variables 100,000 times. Fails unless the cores' free memory and the host's stay as they were."""

import resource
import sys
import time

import numpy as np

import epy
from epy import copy_to_device, define_on_device, offload

ROUNDS = 100_000
HOST_ALLOWANCE = 1.02

row = matrix = None


@offload
def rebind(n):
    global row, matrix
    row = [0.0] * n
    matrix = np.zeros((n % 7 + 1, n // 8))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def free_when_small(device):
    rebind(8)
    return [device.memory(core).free for core in range(16)]


def main():
    with epy.Device("sim") as device:
        define_on_device("row")
        define_on_device("matrix")
        free_before, start, warm = free_when_small(device), time.perf_counter(), 0
        for done in range(ROUNDS):
            n, core = done * 7919 % 2500, done // 4 % 16
            if done % 100 == 0:
                define_on_device("row", [1] * n)
            elif done % 2:
                rebind.on(core)(n)
            else:
                copy_to_device("row", np.ones(n) if done % 4 else [[0.5] * n, "text"], core)
            if done == ROUNDS // 10:
                warm = peak_megabytes()
        free_after = free_when_small(device)
    print(f"{ROUNDS:,} redefinitions in {time.perf_counter() - start:.0f} s")
    print(f"free on each core: {set(free_before)} bytes before, {set(free_after)} after")
    print(f"host's peak memory: {warm:.1f} MB after a tenth, {peak_megabytes():.1f} MB at the end")
    return int(free_after != free_before or peak_megabytes() > warm * HOST_ALLOWANCE)


if __name__ == "__main__":
    sys.exit(main())
