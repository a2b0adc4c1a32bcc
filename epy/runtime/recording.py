"""Reports one launch or copy to the profiles that were open when it was issued."""

import time
from collections.abc import Iterable, Sequence

from epy.machine.protocol import CLOCK_HZ
from epy.profiling.tally import Tally
from epy.profiling.timeline import Activity

LAUNCH, COPY_IN, COPY_OUT, FREE = "launch", "copy in", "copy out", "free"


class Recording:
    """Records what can be known on any device: what ran where, and when by the host's clock."""

    def __init__(
        self, tallies: Sequence[Tally], device: str, kind: str, name: str, cores: Iterable[int]
    ) -> None:
        """The work starts now."""
        self._kind, self._name, self._count = kind, name, 1
        self._bytes = dict.fromkeys(cores, 0)
        clock, self._start = self._clock()
        self._tallies: list[tuple[Tally, int]] = []  # each with what turns our time into its own
        for tally in tallies:
            with tally.lock:
                tally.devices.add(device)
                self._tallies.append((tally, tally.offset(clock, self._start, self._bytes)))

    def _clock(self) -> tuple[object, int]:
        """An object that identifies the clock, and the clock's time in cycles."""
        return time, int(time.perf_counter() * CLOCK_HZ)

    def _activity(self, core: int, offset: int, now: int, cycles: int) -> Activity:
        times = self._start + offset, now + offset
        return Activity(*times, self._kind, self._name, self._bytes[core], cycles, count=self._count)

    def note_crowding(self) -> None:
        for tally, _ in self._tallies:
            with tally.lock:
                tally.crowded.add(self._name)

    def end(self, cycles: Sequence[int] = ()) -> None:
        """`cycles` are those of each core's kernel, if it counted any."""
        _, now = self._clock()
        by_core = dict(zip(self._bytes, cycles or [0] * len(self._bytes), strict=True))
        for tally, offset in self._tallies:
            with tally.lock:
                tally.add_work(
                    {core: self._activity(core, offset, now, spent) for core, spent in by_core.items()}
                )
