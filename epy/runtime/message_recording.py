"""Reads a launch's messages from the signals that its cores write to each other.

It follows `device_runtime/library/mesh.c` and `post.c`. A core sends by writing a value to a peer. It receives in the
call in which it writes back: an answer, a note that the value is taken, or its own part of a collective.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from epy.backends.simulated import Event, EventKind
from epy.firmware import Firmware
from epy.machine.protocol import CORE_BYTES, MESH, POST, WAIT
from epy.machine.values import BLOCK, Tag
from epy.profiling.timeline import Cause, Exchange, Receipt
from epy.runtime.blocks import Blocks
from epy.runtime.path_recording import Trail, Trails

_TAG_MASK = 0xF  # a collective keeps its own name above this
_SCALAR_BYTES = 4
_PEERS_SHIFT = 8 * WAIT.offsets["peers"]
_LONGEST_FLIGHT = 10_000  # of a signal, in cycles, even under chaos


class Role(NamedTuple):
    """What a signal does. Messages of one channel, between two cores, are received in order."""

    sends: str = ""
    receives: str = ""
    is_by_rank: bool = True  # a wait for it names a rank, not a core


_ROLES = {
    ("mesh", "offers"): Role(sends="offers"),
    ("mesh", "answer"): Role(receives="offers"),
    ("mesh", "delivered"): Role(),
    ("mesh", "rounds"): Role(sends="rounds", receives="rounds"),
    ("post", "values"): Role(sends="post", is_by_rank=False),
    ("post", "untaken"): Role(receives="post", is_by_rank=False),
}


def signal_roles(firmware: Firmware) -> dict[int, Role]:
    """By address."""
    roles: dict[int, Role] = {}
    for symbol, record in (("mesh", MESH), ("post", POST)):
        base, starts = firmware.addresses[symbol], record.offsets
        for (name, start), end in zip(starts.items(), [*list(starts.values())[1:], record.size], strict=True):
            roles |= dict.fromkeys(range(base + start, base + end), _ROLES[symbol, name])
    return roles


def _items_bytes(image: bytes) -> int:
    """The size of the items in a value's image, whose first block only holds the value."""
    blocks, total = Blocks(image + bytes(BLOCK.size)), 0  # the end of a header is never written
    address = blocks.at(0).size
    while address < len(image):
        block = blocks.at(address)
        total += block.items_size
        address += block.size
    return total


@dataclass(slots=True)
class _Message:
    target: int
    cycle: int
    bytes: int


@dataclass(slots=True)
class _Call:
    """What a core has done so far in one instruction that communicates."""

    sent: list[_Message] = field(default_factory=list)
    received: list[tuple[str, int]] = field(default_factory=list)  # channels and sources
    waiting: int = 0
    woken: int = 0  # when its latest wait ended
    latest_cause: Cause | None = None
    longest_wait: int = 0
    longest_cause: Cause | None = None


class _Signal(NamedTuple):
    event: Event
    trail: Trail
    woken: int  # these two are from the sender's call
    cause: Cause | None


class MessageReader:
    def __init__(
        self,
        roles: dict[int, Role],
        cores: Sequence[int],
        names: Sequence[str],
        places: Sequence[str],
        trails: Trails,
    ) -> None:
        """`cores` are by rank, `names` by tag and `places` by site."""
        self._roles, self._names, self._places, self._trails = roles, names, places, trails
        self._ranks = {core: rank for rank, core in enumerate(cores)}
        self._calls = {core: _Call() for core in cores}
        self._under_way: defaultdict[tuple[str, int, int], deque[_Message]] = defaultdict(deque)
        # The latest to each core, by the bit that stands for its sender in a wait.
        self._signals: defaultdict[int, dict[int, _Signal]] = defaultdict(dict)
        self._exchanges: defaultdict[int, list[Exchange]] = defaultdict(list)
        self._waits: defaultdict[int, Counter[tuple[str, Cause | None]]] = defaultdict(Counter)
        self._handlers = {
            EventKind.WAKE: self._wake,
            EventKind.END: self._end,
            EventKind.START: trails.start,
            EventKind.STOP: trails.stop,
        }

    def read(
        self, logs: dict[int, tuple[list[Event], bytes]]
    ) -> tuple[dict[int, list[Exchange]], dict[int, Counter[tuple[str, Cause | None]]]]:
        """Takes each core's new events and parcels. Gives the calls that ended, and the waits by place and cause."""
        self._exchanges, self._waits = defaultdict(list), defaultdict(Counter)
        taken = dict.fromkeys(logs, 0)
        for event in sorted(
            (event for events, _ in logs.values() for event in events), key=lambda e: e.cycle
        ):
            if event.kind == EventKind.SIGNAL:
                start = taken[event.core]
                taken[event.core] += event.parcel
                self._signal(event, logs[event.core][1][start : start + event.parcel])
            else:
                self._handlers[EventKind(event.kind)](event)
        return self._exchanges, self._waits

    def _signal(self, event: Event, image: bytes) -> None:
        if not event.tag:
            return
        core, call = event.core, self._calls[event.core]
        target, address = divmod(event.address, CORE_BYTES)
        role = self._roles[address]
        if role.sends:
            is_scalar = Tag.NONE < event.value >> 32 & _TAG_MASK < Tag.RANGE
            call.sent.append(message := _Message(target, event.cycle, _SCALAR_BYTES if is_scalar else 0))
            self._under_way[role.sends, core, target].append(message)
        if role.receives:
            call.received.append((role.receives, target))
        if image:
            call.sent[-1].bytes = _items_bytes(image)
        bit = 1 << (self._ranks[core] if role.is_by_rank else core)
        self._signals[target][bit] = _Signal(event, self._trails.by_core[core], call.woken, call.latest_cause)

    def _awaited(self, wake: Event, start: int) -> _Signal | None:
        """The signal that ended a wait. A wait that was stopped has none."""
        signal, latest = None, 0
        for bit, candidate in self._signals[wake.core].items():
            if bit & wake.value >> _PEERS_SHIFT and candidate.event.cycle > latest:
                signal, latest = candidate, candidate.event.cycle
        return signal if wake.cycle - max(latest, start) < _LONGEST_FLIGHT else None

    def _wake(self, event: Event) -> None:
        call = self._calls[event.core]
        cycles, call.waiting = event.waiting - call.waiting, event.waiting
        start, cause = event.cycle - cycles, None
        if signal := self._awaited(event, start):
            if signal.event.cycle > start:  # or else the core only looked, and found it there
                self._trails.wake(event, signal.event, signal.trail)
            # A core that was itself held up for most of this wait only passes the delay on.
            was_held_up = signal.woken > start + cycles // 2
            if was_held_up and signal.cause and signal.cause.core != event.core:
                cause = signal.cause
            else:
                cause = Cause(signal.event.core, self._places[signal.event.site])
        call.woken, call.latest_cause = event.cycle, cause
        if cycles > call.longest_wait:
            call.longest_wait, call.longest_cause = cycles, cause
        self._waits[event.core][self._places[event.site], cause] += cycles

    def _end(self, event: Event) -> None:
        core, call = event.core, self._calls[event.core]
        self._calls[core] = _Call()
        sent: dict[int, int] = {}
        for message in call.sent:
            sent[message.target] = sent.get(message.target, 0) + message.bytes
        received: dict[int, Receipt] = {}
        for channel, source in call.received:
            if queue := self._under_way[
                channel, source, core
            ]:  # or it never came, or is from an earlier launch
                message = queue.popleft()
                earlier = received[source].bytes if source in received else 0
                received[source] = Receipt(earlier + message.bytes, message.cycle)
        self._exchanges[core].append(
            Exchange(
                event.start,
                event.cycle,
                self._names[event.tag],
                self._places[event.site],
                event.written,
                event.waiting,
                event.peers,
                1,
                sent,
                received,
                call.longest_cause,
            )
        )
