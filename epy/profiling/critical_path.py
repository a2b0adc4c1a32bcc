"""A launch's critical path: the chain of work, from core to core, that decided when it ended."""

from collections import Counter
from dataclasses import dataclass, field

from epy.profiling.timeline import Lane, Stretch

MOST_STRETCHES = 1000  # for each core
# "arithmetic" is all that a kernel computes outside messages, and "host" is its sleep until the host answers.
PATH_KINDS = ("arithmetic", "messages", "dram", "transfer", "host")


@dataclass
class CriticalPath:
    cycles: Counter[str] = field(default_factory=Counter)  # by kind
    stretches: dict[int, Lane[Stretch]] = field(default_factory=dict)  # by core

    def add(self, core: int, start: int, end: int, **cycles: int) -> None:
        """Extends the path by a stretch on one core, with its cycles by kind."""
        for kind, spent in cycles.items():
            self.cycles[kind] += spent
        if core not in self.stretches:
            self.stretches[core] = Lane(MOST_STRETCHES)
        self.stretches[core].add(Stretch(start, end, end - start))

    def copy(self) -> "CriticalPath":
        return CriticalPath(self.cycles.copy(), {core: lane.copy() for core, lane in self.stretches.items()})
