"""Keeps 256 patterns on 16 cores, and makes them longer each round until memory really ends.

Every round redefines a matrix and three lists on each core, fills the matrix from the host, and checks it.
"""

import argparse
import itertools

import numpy as np

import epy
from epy import copy_from_device, copy_to_device, define_on_device, numcores, offload

PATTERNS = 256
pattern = weights = scores = store = None  # these live on the cores


@offload
def resize(length):
    global pattern, weights, scores, store
    pattern = [0.0] * length
    weights = [0.0] * length
    scores = [0.0] * length
    store = np.zeros((PATTERNS // numcores(), length + 1))


@offload
def keep(row, label):
    store[row, 0] = label
    for i in range(len(pattern)):
        store[row, i + 1] = pattern[i]


def one_round(length):
    resize(length)
    patterns = np.random.default_rng(length).random((PATTERNS, length), dtype=np.float32)
    for label in range(PATTERNS):
        core, row = divmod(label, PATTERNS // 16)
        copy_to_device("pattern", patterns[label].tolist(), target=[core])
        keep.on(core)(row, label)
    expected = np.column_stack([np.arange(PATTERNS), patterns])
    np.testing.assert_array_equal(np.vstack(copy_from_device("store")), expected)


def sweep(lengths, device_name=None):
    """Returns the last length that fits."""
    with epy.Device(device_name) as device:
        for name in ("pattern", "weights", "scores", "store"):
            define_on_device(name)
        longest = 0
        for length in lengths:
            try:
                one_round(length)
            except MemoryError as error:
                print(f"\nPatterns of {length} floats do not fit:\nMemoryError: {error}")
                print(
                    f"\nMemory really ends here. Patterns of up to {longest} floats were stored and checked."
                )
                return longest
            longest = length
            if length % 20 == 0:
                print(f"length {length:3}: all patterns right, {device.memory(0).free:6,} bytes free a core")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", type=int, default=1, help="the first length (default: 1)")
    sweep(itertools.count(parser.parse_args().start))
