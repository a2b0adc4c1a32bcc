"""Odd-even merge sort of more numbers than one core can hold. Neighbours trade blocks until all are in order."""

import numpy as np

import epy
from epy import coreid, numcores, offload, sendrecv


def smallest(own, other):
    """The lower part of two sorted lists, as long as the first."""
    kept, i, j = [0] * len(own), 0, 0
    for k in range(len(own)):
        if j == len(other) or own[i] <= other[j]:
            kept[k], i = own[i], i + 1
        else:
            kept[k], j = other[j], j + 1
    return kept


def largest(own, other):
    kept, i, j = [0] * len(own), len(own) - 1, len(other) - 1
    for k in reversed(range(len(own))):
        if j < 0 or own[i] >= other[j]:
            kept[k], i = own[i], i - 1
        else:
            kept[k], j = other[j], j - 1
    return kept


@offload
def sort_blocks(block):
    """With blocks of one size, as many phases as there are cores are enough."""
    block.sort()
    for phase in range(numcores()):
        partner = coreid() + 1 if (coreid() + phase) % 2 == 0 else coreid() - 1
        if 0 <= partner < numcores():
            other = sendrecv(block, partner)
            block = smallest(block, other) if coreid() < partner else largest(block, other)
    return block


def parallel_sort(numbers):
    padded = numbers + [max(numbers, default=0)] * (-len(numbers) % 16)
    return [number for block in sort_blocks(epy.split(padded)) for number in block][: len(numbers)]


if __name__ == "__main__":
    numbers = np.random.default_rng(1).integers(1_000_000, size=10_000).tolist()
    result = parallel_sort(numbers)
    print("before:", *numbers[:6], "...", *numbers[-3:])
    print("after: ", *result[:6], "...", *result[-3:])
    print(f"{len(result):,} numbers; the same as sorted() gives: {result == sorted(numbers)}")
