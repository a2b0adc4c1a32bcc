"""Finds the nearest pattern to each of a few queries, in a set several times the size of the whole chip.

The queries stay on the cores and the patterns stream past. Each piece gives its own best rows, and
`positions=True` turns those into rows of the whole set.
"""

import math

import numpy as np

import epy
from epy import define_on_device, offload

queries = None  # lives on the cores


@offload
def nearest_in(patterns):
    """For each query, the least squared distance and the row that has it."""
    found = []
    for query in queries:
        least, best = math.inf, 0
        for row, pattern in enumerate(patterns):
            distance = 0.0
            for i in range(len(query)):
                difference = pattern[i] - query[i]
                distance += difference * difference
                if distance >= least:
                    break
            if distance < least:
                least, best = distance, row
        found.append((least, best))
    return found


def nearest(patterns, wanted):
    """The row of `patterns` that is nearest to each row of `wanted`."""
    define_on_device("queries", wanted)
    best = [(math.inf, 0)] * len(wanted)
    pieces = nearest_in.stream(patterns, positions=True, ordered=False)
    for _, start, found in pieces:
        best = [min(old, (least, start + row)) for old, (least, row) in zip(best, found, strict=True)]
    print(pieces.report)
    return [row for _, row in best]


if __name__ == "__main__":
    random = np.random.default_rng(0)
    patterns = random.random((20_000, 32), np.float32)
    rows = random.integers(len(patterns), size=4)
    with epy.Device():
        found = nearest(patterns, patterns[rows] + random.normal(0, 0.05, (len(rows), 32)))
    for row, guess in zip(rows, found, strict=True):
        print(f"a noisy copy of pattern {row} is nearest to pattern {guess}")
