"""A cloud of stars falls together. The stars stay on the cores, and their positions travel round a ring."""

import math

import numpy as np

import epy
from epy import coreid, numcores, offload, reduce, sendrecv

STARS, STEP, SOFTENING = 64, 0.02, 0.2
MASS = 1 / STARS


def pull(positions):
    """The acceleration of each of this core's stars, and their share of the potential energy."""
    acceleration, potential = np.zeros_like(positions), 0.0
    right, left = (coreid() + 1) % numcores(), (coreid() - 1) % numcores()
    visitors, next_visitors = positions.copy(), np.empty_like(positions)
    for _ in range(numcores()):
        for i, (x, y, z) in enumerate(positions):
            for j in range(len(visitors)):
                dx, dy, dz = visitors[j, 0] - x, visitors[j, 1] - y, visitors[j, 2] - z
                inverse = 1 / math.sqrt(dx * dx + dy * dy + dz * dz + SOFTENING * SOFTENING)
                strength = MASS * inverse * inverse * inverse
                acceleration[i, 0] += strength * dx
                acceleration[i, 1] += strength * dy
                acceleration[i, 2] += strength * dz
                potential -= 0.5 * MASS * MASS * inverse
        sendrecv(visitors, right, source=left, out=next_visitors)
        visitors, next_visitors = next_visitors, visitors
    return acceleration, potential + 0.5 * MASS * MASS * len(positions) / SOFTENING  # no star pulls itself


def add(target, factor, change):
    for i in range(len(target)):
        for axis in range(3):
            target[i, axis] += factor * change[i, axis]


@offload
def advance(positions, velocities, steps):
    """Leapfrog steps. Returns the whole cloud's kinetic and potential energy."""
    acceleration, potential = pull(positions)
    for _ in range(steps):
        add(velocities, STEP / 2, acceleration)
        add(positions, STEP, velocities)
        acceleration, potential = pull(positions)
        add(velocities, STEP / 2, acceleration)
    kinetic = sum(0.5 * MASS * v * v for velocity in velocities for v in velocity)
    return reduce((kinetic, potential), "sum")


def cloud():
    return np.random.default_rng(3).uniform(-1, 1, (STARS, 3)).astype(np.float32)


def history(steps, reports):
    """Yields the positions and the energies after each run of steps."""
    positions = epy.define_on_device("positions", epy.split(cloud()))
    velocities = epy.define_on_device("velocities", epy.split(np.zeros((STARS, 3), np.float32)))
    for _ in range(reports):
        energies = advance(positions, velocities, steps)[0]
        yield np.vstack(epy.copy_from_device(positions)), *energies


if __name__ == "__main__":
    print("time  radius  kinetic  potential    total")
    for report, (positions, kinetic, potential) in enumerate(history(steps=10, reports=8), 1):
        radius = np.median(np.linalg.norm(positions - positions.mean(axis=0), axis=1))
        print(
            f"{10 * report * STEP:4.1f}  {radius:6.3f}  {kinetic:7.4f}  {potential:9.4f}  {kinetic + potential:7.4f}"
        )
