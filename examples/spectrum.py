"""Finds the stations in a radio's IQ samples, by Welch's method: the mean power of many windowed transforms."""

import numpy as np

import epy
from epy import offload

RATE, POINTS = 2_048_000, 512  # samples a second, and in each transform
WINDOW = np.hanning(POINTS)


@offload
def power_in(frame):
    spectrum = np.fft.fft(frame * WINDOW)
    return spectrum.real**2 + spectrum.imag**2


def mean_power(samples):
    """At each of `np.fft.fftfreq(POINTS, 1 / RATE)`."""
    frames = samples[: len(samples) // POINTS * POINTS].reshape(-1, POINTS)
    return sum(power_in.map(frames)) / len(frames)


if __name__ == "__main__":
    random, seconds = np.random.default_rng(0), np.arange(64 * POINTS) / RATE
    noise = random.normal(size=len(seconds)) + 1j * random.normal(size=len(seconds))
    stations = sum(
        size * np.exp(2j * np.pi * hertz * seconds) for size, hertz in [(0.5, -300e3), (0.2, 700e3)]
    )
    with epy.Device():
        power = mean_power((noise + stations).astype(np.complex64))
    is_peak = (power > 3 * np.median(power)) & (power > np.roll(power, 1)) & (power > np.roll(power, -1))
    for hertz, peak in zip(np.fft.fftfreq(POINTS, 1 / RATE)[is_peak], power[is_peak], strict=True):
        print(f"{hertz / 1e3:+.0f} kHz: {10 * np.log10(peak / np.median(power)):.0f} dB above the noise")
