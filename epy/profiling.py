"""Counting the cycles that kernels take."""

import contextlib
from collections.abc import Iterator

from epy.machine.protocol import CLOCK_HZ, CORES

_active: list["Profile"] = []


class Profile:
    """Covers the launches that were issued while it was open, each from when it has ended."""

    def __init__(self) -> None:
        self.cycles = [0] * CORES  # by core, without the time spent waiting for the host

    @property
    def seconds(self) -> float:
        """The busiest core's cycles, at the Parallella's 600 MHz."""
        return max(self.cycles) / CLOCK_HZ


@contextlib.contextmanager
def profile() -> Iterator[Profile]:
    """Counts each core's cycles in the kernels that the block launches. On the simulator they are simulated."""
    opened = Profile()
    _active.append(opened)
    try:
        yield opened
    finally:
        _active.remove(opened)


def active_profiles() -> list[Profile]:
    return list(_active)
