"""Distances in a graph, by a breadth-first search in which the cores share one queue of work."""

import numpy as np

import epy
from epy import atomic_add, atomic_cas, coreid, offload, sync

UNSEEN = -1
HEAD, TAIL = 0, 1


@offload
def search(neighbours, distances, queue, ends):
    """The queue holds each level after the last. A core takes whichever node is next, so none sits idle."""
    level, start, stop = 0, 0, 1
    while start < stop:
        while True:
            place = start + atomic_add(ends, HEAD, 1)
            if place >= stop:
                break
            for other in neighbours[queue[place]]:
                # Of the cores that reach a node at once, only one finds it unseen.
                if distances[other] == UNSEEN and atomic_cas(distances, other, UNSEEN, level + 1) == UNSEEN:
                    queue[atomic_add(ends, TAIL, 1)] = other
        sync()
        level, start, stop = level + 1, stop, ends[TAIL]
        if coreid() == 0:
            ends[HEAD] = 0
        sync()
    return level


def graph(nodes, degree=3):
    """Each row has the nodes that one node leads to."""
    return np.random.default_rng(5).integers(0, nodes, (nodes, degree)).astype(np.int32)


def distances_from_first(neighbours):
    distances, queue = (
        epy.shared(np.full(len(neighbours), UNSEEN)),
        epy.shared(np.zeros(len(neighbours), int)),
    )
    distances[0] = 0
    search(neighbours, distances, queue, epy.shared(np.array([0, 1])))
    return np.array(distances)


if __name__ == "__main__":
    found = distances_from_first(graph(400))
    for distance, count in enumerate(np.bincount(found[found != UNSEEN])):
        print(f"{distance:2} steps away: {count:3} {'#' * (count // 2)}")
    print(f"{np.sum(found == UNSEEN)} of {len(found)} nodes cannot be reached.")
