"""What happened on one core, in order. A lane stays bounded by joining neighbours, and loses no totals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeVar

from epy.profiling.occupancy import Occupancy

SEVERAL = "several"
_FINEST_GRAIN = 64


@dataclass(slots=True)
class Activity:
    """A launch or a copy, or `count` of them. Times are in cycles."""

    start: int
    end: int
    kind: str
    name: str
    bytes: int = 0
    cycles: int = 0  # in the kernel, as `Profile.cycles` counts them
    waiting: int = 0
    dram: int = 0
    transfer: int = 0
    kernel: tuple[int, int] | None = None  # when it began and ended, between the transfers
    count: int = 1  # 0 for the check that there is room, which comes before some

    def joined(self, later: Activity) -> Activity:
        return Activity(
            self.start,
            max(self.end, later.end),
            _common(self.kind, later.kind),
            _common(self.name, later.name),
            self.bytes + later.bytes,
            self.cycles + later.cycles,
            self.waiting + later.waiting,
            self.dram + later.dram,
            self.transfer + later.transfer,
            None,
            self.count + later.count,
        )


@dataclass(slots=True)
class Exchange:
    """A core's part in a message or a collective, or in `count` of them."""

    start: int
    end: int
    name: str
    place: str
    bytes: int  # written to other cores
    waiting: int
    peers: int  # a bit for each of those
    count: int

    def joined(self, later: Exchange) -> Exchange:
        return Exchange(
            self.start,
            max(self.end, later.end),
            _common(self.name, later.name),
            _common(self.place, later.place),
            self.bytes + later.bytes,
            self.waiting + later.waiting,
            self.peers | later.peers,
            self.count + later.count,
        )


@dataclass(slots=True)
class Sample:
    """A core's memory over a stretch of time."""

    start: int
    end: int
    fullest: Occupancy
    last: Occupancy

    def joined(self, later: Sample) -> Sample:
        fullest = self.fullest if self.fullest.used > later.fullest.used else later.fullest
        return Sample(self.start, max(self.end, later.end), fullest, later.last)


def _common(one: str, other: str) -> str:
    return one if one == other else SEVERAL


Item = TypeVar("Item", Activity, Exchange, Sample)


class Lane(Generic[Item]):
    def __init__(self, capacity: int) -> None:
        self.items: list[Item] = []
        self.grain = 0  # neighbours that fit in this many cycles are joined
        self._capacity = capacity

    def add(self, item: Item) -> None:
        self._append(item)
        if len(self.items) > self._capacity:
            while len(self.items) > self._capacity * 3 // 4:
                self.grain = max(2 * self.grain, _FINEST_GRAIN)
                items, self.items = self.items, []
                for kept in items:
                    self._append(kept)

    def _append(self, item: Item) -> None:
        if self.grain and self.items and item.end - self.items[-1].start <= self.grain:
            self.items[-1] = self.items[-1].joined(item)
        else:
            self.items.append(item)
