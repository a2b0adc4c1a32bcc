"""What held a map back."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal

from epy.runtime.work import Work

Stage = Literal["loading", "transfer", "compute", "caller"]
_SHORTER_THAN_ANY_COMPILE = 0.0002  # seconds; most charges are shorter still, and need not ask


@dataclass(frozen=True)
class MapReport:
    results: int
    skipped: int
    launches: int
    seconds: float
    shares: dict[Stage, float]  # of the time for which each stage was the one that the rest waited for
    busy: float  # the share of the cores' own time that they spent in the kernel

    @property
    def limit(self) -> Stage:
        return max(self.shares, key=self.shares.__getitem__)

    def __str__(self) -> str:
        skipped = f" and {self.skipped:,} skipped" if self.skipped else ""
        shares = ", ".join(f"{stage} {share:.0%}" for stage, share in self.shares.items())
        return f"{self.results:,} results{skipped} in {self.seconds:.2f} s. The limit was {self.limit} ({shares})"


class Meter:
    """Charges each stretch of time to the device if every core had work, and otherwise to what the caller's thread
    was doing. The device's part is divided between compute and transfer by the device's own clock."""

    def __init__(self, cores: int, compilations: Callable[[], int]) -> None:
        self._compilations = compilations
        self.results = self.skipped = 0
        self.cores = cores
        self._launches = 0
        self._in_flight: set[Future[Any]] = set()
        self._computing = self._occupied = 0.0
        self._first_start, self._last_end = float("inf"), 0.0
        self._seconds = dict.fromkeys(["loading", "transfer", "device", "caller"], 0.0)
        self.start()

    def start(self) -> None:
        self._began = self.now = time.perf_counter()
        self._compiled = self._compilations()

    @property
    def in_flight(self) -> int:
        """The launches that have been issued and have not ended."""
        return len(self._in_flight)

    def note_issue(self, work: Work[Any]) -> None:
        self._in_flight.add(work.future)
        work.when_done(self._in_flight.discard)

    def charge(self, activity: str, in_flight: int | None = None) -> float:
        """Charges the seconds since the last charge, and returns them. `in_flight` stands for the present count."""
        in_flight = len(self._in_flight) if in_flight is None else in_flight
        before, self.now = self.now, time.perf_counter()
        if (
            self.now - before > _SHORTER_THAN_ANY_COMPILE
            and (compiled := self._compilations()) != self._compiled
        ):
            self._compiled = compiled
            return 0.0  # compiling happens once, however long the map, and so is no stage's
        self._seconds["device" if in_flight >= self.cores else activity] += self.now - before
        return self.now - before

    def note_launch(self, work: Work[Any]) -> float:
        """Counts a launch that succeeded, and returns its seconds in the kernel."""
        occupied = max(work.ended - work.started, work.computing or 0.0)
        computing = occupied if work.computing is None else work.computing
        self._launches += 1
        self._computing += computing
        self._occupied += occupied
        self._first_start = min(self._first_start, work.started)
        self._last_end = max(self._last_end, work.started + occupied)
        return computing

    def report(self) -> MapReport:
        seconds, total = self._seconds, sum(self._seconds.values()) or 1.0
        compute = seconds["device"] * (self._computing / self._occupied if self._occupied else 1.0)
        shares: dict[Stage, float] = {
            "loading": seconds["loading"] / total,
            "transfer": (seconds["transfer"] + seconds["device"] - compute) / total,
            "compute": compute / total,
            "caller": seconds["caller"] / total,
        }
        span = self.cores * (self._last_end - self._first_start)
        busy = min(self._computing / span, 1.0) if span > 0 else 0.0
        return MapReport(self.results, self.skipped, self._launches, self.now - self._began, shares, busy)
