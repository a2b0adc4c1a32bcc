"""Finds a radar's echoes in noise with a matched filter: the signal, convolved with the pulse backwards.

The signal is streamed through the cores. Its pieces overlap by a pulse less one sample, so no echo falls between two.
"""

import numpy as np

import epy
from epy import offload

TIMES = np.linspace(0, 1, 64)
PULSE = np.sin(2 * np.pi * (2 + 12 * TIMES) * TIMES).astype(np.float32)  # a chirp


@offload
def likeness(samples):
    """At each place, how strong a pulse the samples from there on hold."""
    return np.convolve(samples, PULSE[::-1] / (PULSE @ PULSE), "valid")


def find_echoes(signal, weakest):
    """Where each starts."""
    pieces = likeness.stream(signal, chunk=1024, overlap=len(PULSE) - 1)
    strength = np.concatenate(list(pieces))
    print(pieces.report)
    middle = strength[1:-1]
    return np.flatnonzero((middle > weakest) & (middle > strength[:-2]) & (middle >= strength[2:])) + 1


def received(starts, length):
    signal = np.random.default_rng(0).normal(0, 0.5, length)
    for start in starts:
        signal[start : start + len(PULSE)] += PULSE
    return signal


if __name__ == "__main__":
    with epy.Device():
        print("echoes at", find_echoes(received([990, 7_000, 31_415, 50_000], 60_000), 0.7))
