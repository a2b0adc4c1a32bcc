"""Counts the k-mers of a DNA sequence far longer than the chip's memory.

The sequence streams through the cores, each of which adds to a table of its own. Pieces overlap by k - 1 bases,
so every k-mer is in exactly one. With a file of raw bases, it is mapped and not read.
"""

import argparse
import itertools

import numpy as np

import epy
from epy import copy_from_device, define_on_device, offload

K = 5
CODES = np.full(256, -1, np.int32)
CODES[list(b"ACGTacgt")] = [0, 1, 2, 3] * 2
counts = None  # lives on the cores


@offload
def count(bases):
    code = run = 0
    last = len(counts) - 1
    for base in bases:
        if CODES[base] < 0:  # such as N, for a base that is not known
            run = 0
            continue
        code = (code << 2 | CODES[base]) & last
        run += 1
        if run >= K:
            counts[code] += 1


def count_kmers(sequence):
    define_on_device("counts", np.zeros(4**K, np.int32))
    pieces = count.stream(sequence, overlap=K - 1)
    for _ in pieces:
        pass
    print(pieces.report)
    totals = np.sum(copy_from_device("counts"), axis=0)
    kmers = map("".join, itertools.product("ACGT", repeat=K))
    return {kmer: int(total) for kmer, total in zip(kmers, totals, strict=True) if total}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="bases, with no line ends (default: two million random ones)")
    path = parser.parse_args().file
    letters = np.frombuffer(b"ACGT", np.uint8)
    sequence = np.memmap(path, mode="r") if path else np.random.default_rng(0).choice(letters, 2_000_000)
    with epy.Device():
        found = count_kmers(sequence)
    for kmer in sorted(found, key=found.get, reverse=True)[:5]:
        print(f"{kmer} {found[kmer]:,}")
