"""Finds cores that wait for what can never come."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Wait:
    pc: int
    peers: frozenset[int]  # any of these ranks could end it
    count: int  # tells it from the core's other waits


def stuck(before: Mapping[int, Wait], now: Mapping[int, Wait], returned: Collection[int]) -> dict[int, Wait]:
    """The ranks that can never go on, given two looks far enough apart for any write to have landed."""
    waits = {rank: wait for rank, wait in now.items() if before.get(rank) == wait}
    while True:
        hopeless = {*waits, *returned}
        remaining = {rank: wait for rank, wait in waits.items() if wait.peers <= hopeless}
        if remaining == waits:
            return waits
        waits = remaining


def core_list(cores: Collection[int]) -> str:
    """'core 3', or 'cores 0-2, 5'."""
    runs: list[list[int]] = []
    for core in sorted(cores):
        if runs and runs[-1][-1] == core - 1:
            runs[-1].append(core)
        else:
            runs.append([core])
    listed = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
    return f"core{'s' * (len(cores) > 1)} {listed}"
