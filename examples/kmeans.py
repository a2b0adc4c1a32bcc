"""k-means clustering. Each core keeps a share of the points, and a reduction gives them all the new centres."""

import math

import numpy as np

import epy
from epy import offload, reduce


def nearest(points, i, centres):
    best, least = 0, math.inf
    for c in range(len(centres)):
        distance = 0.0
        for j in range(centres.shape[1]):
            distance += (points[i, j] - centres[c, j]) ** 2
        if distance < least:
            best, least = c, distance
    return best


@offload
def lloyd(points, centres, most_rounds=50):
    k, dimensions = centres.shape
    labels = np.full(len(points), -1, dtype=int)
    for _ in range(most_rounds):
        sums, counts, moved = np.zeros((k, dimensions)), np.zeros(k, dtype=int), 0
        for i in range(len(points)):
            label = nearest(points, i, centres)
            moved += label != labels[i]
            labels[i] = label
            counts[label] += 1
            for j in range(dimensions):
                sums[label, j] += points[i, j]
        if reduce(moved, "sum") == 0:
            break
        sums, counts = reduce(sums, "sum"), reduce(counts, "sum")
        centres[...] = np.where(counts[:, None], sums / counts[:, None], centres)
    return centres, labels


def cluster(points, k):
    """The centres, which start as the first `k` points, and each point's label."""
    centres, labels = zip(*lloyd(epy.split(points), points[:k]), strict=True)
    return centres[0], np.concatenate(labels)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    points = np.tile([[0, 0], [8, 1], [3, 9]], (2000, 1)) + random.normal(size=(6000, 2))
    centres, labels = cluster(points, 3)
    for (x, y), size in zip(centres, np.bincount(labels), strict=True):
        print(f"{size} points around ({x:.2f}, {y:.2f})")
