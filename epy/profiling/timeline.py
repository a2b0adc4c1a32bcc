"""What happened on one core, in order. A lane stays bounded by joining neighbours, and loses no totals."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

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


class Cause(NamedTuple):
    """What a wait was for: a core's coming to a line."""

    core: int
    place: str


class Receipt(NamedTuple):
    bytes: int
    sent_at: int  # the latest, if there were several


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
    sent: dict[int, int] = field(default_factory=dict)  # the bytes of the values themselves, by core
    received: dict[int, Receipt] = field(default_factory=dict)
    waited_for: Cause | None = None  # in its longest wait

    def joined(self, later: Exchange) -> Exchange:
        sent, received = self.sent.copy(), self.received.copy()
        for core, size in later.sent.items():
            sent[core] = sent.get(core, 0) + size
        for core, (size, sent_at) in later.received.items():
            received[core] = Receipt(size + (received[core].bytes if core in received else 0), sent_at)
        return Exchange(
            self.start,
            max(self.end, later.end),
            _common(self.name, later.name),
            _common(self.place, later.place),
            self.bytes + later.bytes,
            self.waiting + later.waiting,
            self.peers | later.peers,
            self.count + later.count,
            sent,
            received,
            self.waited_for if self.waited_for == later.waited_for else None,
        )


@dataclass(slots=True)
class Stretch:
    """A time in which the critical path lay on one core: all of it, or once joined, `cycles` of it."""

    start: int
    end: int
    cycles: int

    def joined(self, later: Stretch) -> Stretch:
        return Stretch(self.start, max(self.end, later.end), self.cycles + later.cycles)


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


Item = TypeVar("Item", Activity, Exchange, Sample, Stretch)


class Lane(Generic[Item]):
    def __init__(self, capacity: int) -> None:
        self.items: list[Item] = []
        self.grain = 0  # neighbours that fit in this many cycles are joined
        self._capacity = capacity

    def copy(self) -> Lane[Item]:
        other: Lane[Item] = Lane(self._capacity)
        other.items, other.grain = self.items.copy(), self.grain
        return other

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
