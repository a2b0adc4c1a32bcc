"""The pipeline of examples/live_filter.py on the simulator: its rate beside its slowest stage's, and the host's memory.

Usage: python benchmarks/channels.py [BLOCKS]
"""

import itertools
import resource
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import epy
from epy.profiling.profiles import count_cycles

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))
import live_filter

REPEATS = 200


@epy.offload(target=0)
def alone(stage: Any, sound: Any) -> float:
    """The cycles of a stage's own work on one block, with no message."""
    state, total = live_filter.new_state(), 0
    for _ in range(REPEATS):
        block = sound.copy()
        start = epy.cycles()
        stage(block, state)
        total += int(epy.cycles() - start)
    return total / REPEATS


def sustained(count: int) -> tuple[float, list[int]]:
    """Cycles for each block, and the process's peak memory in KB after each tenth of the blocks."""
    sounds = itertools.islice(itertools.cycle(list(live_filter.microphone(8))), count)
    peaks = []
    # The middle cores never wait for the host, so their clocks never stand still.
    with count_cycles() as counted:
        for number, _ in enumerate(live_filter.filtered(sounds), 1):
            if number % max(count // 10, 1) == 0:
                peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    return max(counted.cycles) / count, peaks


def main(count: int) -> None:
    sound: np.ndarray[Any, Any] = next(live_filter.microphone(1))
    with epy.Device("sim"):
        stages = {stage.__name__: alone(stage, sound)[0] for stage in live_filter.STAGES}
        started = time.monotonic()
        cycles, peaks = sustained(count)
    for name, own in stages.items():
        print(f"{name:14}{own:8,.0f} simulated cycles a block")
    print(
        f"{'pipeline':14}{cycles:8,.0f}, which is {max(stages.values()) / cycles:.1%} of the slowest stage's rate"
    )
    print(
        f"{count:,} blocks in {time.monotonic() - started:.0f} s; after each tenth, the host had used at most"
    )
    print(", ".join(f"{peak / 1024:.1f}" for peak in peaks), "MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5_000)
