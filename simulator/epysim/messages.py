"""The messages of a group of probed cores: who sent what to whom, and who was waited for.

Bytecode with a tag makes a *span* of time. A *signal* is a store to an address in another core that has a *role*. It
may send a value, or show that its span receives one from that core. Its *parcel* is what the core has stored at
other addresses since its last signal, and belongs to the value that it last sent. All that one span sends to a
core on one channel is received by one span there.

A wait is ended by the latest signal from a core that it names. The waiting core then takes over the sender's *trail*,
the longest chain of work that leads to it. A trail is known by the number of its last *hop*, or 0 if it has none.
"""

import ctypes
import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from epysim.engine.probe_state import (
    EVENT_CAPACITY,
    PARCEL_CAPACITY,
    HopRecord,
    ProbeState,
    SpanRecord,
    WaitRecord,
)
from epysim.memory_map import CORES

# From whether a parcel's signal sends a value, what that signal stores, and the parcel's bytes.
ParcelSize = Callable[[bool, int, bytes], int]


class Span(NamedTuple):
    """One tagged instruction, or several in quick succession."""

    start: int
    end: int
    tag: int  # 0 if they differ
    site: int  # likewise
    number: int
    waiting: int
    peers: int  # a bit for each core that was written to
    written: int
    cause_core: int  # that of the longest wait
    cause_site: int  # 0 if there is none, or they differ
    targets: int  # a bit for each core that was sent a value
    sources: int
    sent: tuple[int, ...]  # bytes, by core
    received: tuple[int, ...]
    sent_at: tuple[int, ...]  # when the latest that was received from each core was sent


class Wait(NamedTuple):
    site: int
    cause_core: int
    cause_site: int  # 0 if no core of the group ended it
    cycles: int


class Hop(NamedTuple):
    """A time in which one core did not wait, up to a signal that ended another's wait, or to the timer's reading."""

    before: int  # a trail
    core: int
    start: int
    end: int
    working: int  # these three kinds of cycle are apart, and leave out only sleep
    stalled: int
    in_spans: int
    flight: int  # the cycles from `end` to the end of that wait


def _rows(array: Any, record: type[ctypes.Structure], count: int) -> list[tuple[int, ...]]:
    size = ctypes.sizeof(record)
    return list(struct.iter_unpack(f"{size // 8}q", ctypes.string_at(array, count * size)))


def _span(row: tuple[int, ...]) -> Span:
    by_core = row[-3 * CORES : -2 * CORES], row[-2 * CORES : -CORES], row[-CORES:]
    return Span._make(row[: -3 * CORES] + by_core)


class MessageLog:
    def __init__(
        self,
        states: Mapping[int, ProbeState],
        follow: Callable[[], object],
        parcel_size: ParcelSize,
    ) -> None:
        """The probes have just been started, and are in order of rank."""
        self._states, self._follow, self._parcel_size = states, follow, parcel_size
        for rank, state in enumerate(states.values()):
            state.messages.rank = rank

    def update(self, grains: Mapping[int, int]) -> None:
        """Replaces the spans, waits and hops with the new ones. Call it at least every 500,000 cycles.

        On each core, neighbouring spans that fit in its grain of cycles become one.
        """
        for core, state in self._states.items():
            if state.event_count > EVENT_CAPACITY or state.parcel_dwords > PARCEL_CAPACITY:
                raise OverflowError("a probe's events were not read in time")
            state.grain = grains[core]
            state.span_count = state.wait_count = state.hop_count = state.events_read = 0
            if state.parcel_count:
                self._weigh_parcels(state)
        self._follow()
        for state in self._states.values():
            state.event_count = state.parcel_count = state.parcel_dwords = 0

    def _weigh_parcels(self, state: ProbeState) -> None:
        data = ctypes.string_at(state.parcels, 8 * state.parcel_dwords)  # type: ignore[arg-type]
        ends = state.parcel_ends[: state.parcel_count + 1]
        for number in range(1, len(ends)):
            signal, parcel = state.parcel_signals[number], data[8 * ends[number - 1] : 8 * ends[number]]
            state.parcel_sizes[number] = self._parcel_size(signal.sends, signal.value, parcel)

    def spans(self, core: int) -> list[Span]:
        state = self._states[core]
        return list(map(_span, _rows(state.spans, SpanRecord, state.span_count)))

    def waits(self, core: int) -> list[Wait]:
        state = self._states[core]
        return list(map(Wait._make, _rows(state.waits, WaitRecord, state.wait_count)))

    def trail(self, core: int) -> int:
        return self._states[core].messages.trail

    def live_trails(self) -> set[int]:
        """All that a later hop may follow."""
        states = [state.messages for state in self._states.values()]
        return {trail for state in states for trail in (state.trail, *state.signal_trails[:])}

    def hop(self, trail: int) -> Hop:
        """The last of a trail that the latest update made."""
        serial, core = divmod(trail, CORES)
        state = self._states[core]
        record = state.hops[state.hop_count - 1 - (state.messages.hops_made - serial)]
        return Hop._make(_rows(ctypes.byref(record), HopRecord, 1)[0])

    def working(self) -> int:
        """All the cores' cycles outside spans and stalls, once they have read their timers."""
        return sum(state.messages.since.working for state in self._states.values())
