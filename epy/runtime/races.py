"""Finds two cores that write one element of a shared array without meeting in between. It needs the simulator.

Its probes log each store and each call in which cores may meet, and change no cycle. Two stores count as ordered if
the first core began such a call after its store, and the second core came out of one later still, before its own.
Any real chain of meetings does that, so no race is reported that is none.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epy.backends.simulated import MEETING_BEGINS, MEETING_ENDS, Probe, SimulatedChip, Window
from epy.firmware.linker import Linked
from epy.machine.protocol import BUFFER_LINE_BYTES, BUFFER_LINES, CORES, SHARED_ARRAYS, SHARED_ARRAYS_BYTES
from epy.profiling.lines import LineSite
from epy.runtime.mailbox import Mailbox
from epy.runtime.simulator_recording import labelled

Numbers = NDArray[np.int64]
# A store is kept as one number: its cycle, its line, and its core.
_CORE_BITS, _LINE_BITS = 4, 16
_CYCLE_SHIFT = _CORE_BITS + _LINE_BITS


class Writer(NamedTuple):
    core: int
    line: LineSite


class Race(NamedTuple):
    address: int
    first: Writer
    second: Writer
    loses_update: bool


@dataclass
class _Watched:
    probe: Probe
    lines: Numbers  # by site
    are_updates: NDArray[np.bool_]  # likewise
    report: Callable[[Race], None]


def _window(linked: Linked) -> Window:
    places = {routine.name: (address, len(routine.data)) for routine, address in linked.places.items()}
    (copies, _), (lines, size) = places.get("buffer_copies", (0, 0)), places.get("buffer_lines", (0, 0))
    return Window(
        SHARED_ARRAYS, copies, BUFFER_LINES * bool(copies), BUFFER_LINE_BYTES, lines, size // BUFFER_LINES
    )


def _predecessors(latest: Numbers, offsets: Numbers, stores: Numbers) -> Numbers:
    """For stores in order of element and then of time: the one before each, or 0. Brings `latest` up to date."""
    is_first = np.diff(offsets, prepend=-1) != 0
    before = np.where(is_first, latest[offsets], np.roll(stores, 1))
    is_last = np.roll(is_first, -1)
    latest[offsets[is_last]] = stores[is_last]
    return before


class RaceFinder:
    """One for a chip, since launches that run side by side may race too."""

    def __init__(self, mailbox: Mailbox) -> None:
        assert isinstance(mailbox.backend, SimulatedChip)
        self._backend, self._firmware = mailbox.backend, mailbox.firmware
        self._watched: dict[int, _Watched] = {}
        self._lines: dict[LineSite, int] = {}
        self._began = np.zeros(CORES, np.int64)  # each core's latest meeting
        self._known = np.zeros((CORES, CORES), np.int64)  # by core: `_began` when it last came out of one
        # By element, its latest update. Under chaos, a second table has its latest store of any kind.
        self._latest = [
            np.zeros(SHARED_ARRAYS_BYTES, np.int64) for _ in range(1 + (self._backend.kind == "chaos"))
        ]

    @property
    def is_idle(self) -> bool:
        return not self._watched

    def watch(self, cores: Sequence[int], linked: Linked, name: str, report: Callable[[Race], None]) -> None:
        """For a launch that is about to start."""
        self.look()
        layout, labels, sites, _ = labelled(self._firmware, linked, name)
        updates = linked.program.summary.shared_updates
        lines = np.array([0, *(self._lines.setdefault(line, len(self._lines)) for line in sites.lines)])
        are_updates = np.array([False, *((line.source, line.lineno) in updates for line in sites.lines)])
        for core in cores:
            probe = self._backend.probe(core, layout)
            probe.start(labels, self._backend.cycle())
            probe.log_stores(_window(linked))
            self._watched[core] = _Watched(probe, lines, are_updates, report)
            self._known[core] = self._began

    def release(self, cores: Sequence[int]) -> None:
        """The end of a launch is a meeting too."""
        for core in cores:
            probe = self._watched.pop(core).probe
            probe.log_stores(None)
            probe.stop()
            self._began[core] = self._backend.cycle()

    def look(self) -> None:
        """Reports the races among the stores since the last look."""
        logs = {core: log for core, own in self._watched.items() if len(log := own.probe.take_stores())}
        if not logs:
            return
        began = [np.array([cycle]) for cycle in self._began]
        columns, ends = [], {}
        for core, log in logs.items():
            cycles, sites, addresses = log.T
            began[core] = np.append(began[core], cycles[addresses == MEETING_BEGINS])
            # Before any site, the program is being loaded, over the buffer too.
            is_store, own = (addresses >= SHARED_ARRAYS) & (sites != 0), self._watched[core]
            ends[core] = np.maximum.accumulate(np.where(addresses == MEETING_ENDS, cycles, 0))
            stores = cycles << _CYCLE_SHIFT | own.lines[sites] << _CORE_BITS | core
            columns.append(
                np.stack([addresses - SHARED_ARRAYS, stores, ends[core], own.are_updates[sites]])[:, is_store]
            )
        table = np.concatenate(columns, axis=1)
        table = table[:, np.lexsort((table[1], table[0]))]
        for latest, rows in zip(self._latest, [table[:, table[3] != 0], table], strict=False):
            self._check(latest, rows, began)
        for core, own_ends in ends.items():
            if own_ends[-1]:
                self._known[core] = [_latest_by(cycles, own_ends[-1]) for cycles in began]
        self._began[:] = [cycles[-1] for cycles in began]

    def _check(self, latest: Numbers, rows: Numbers, began: list[Numbers]) -> None:
        offsets, stores, ends, _ = rows
        before = _predecessors(latest, offsets, stores)
        doubtful = np.flatnonzero((before != 0) & (before % CORES != stores % CORES))
        offsets, stores, ends, before = (column[doubtful] for column in (offsets, stores, ends, before))
        known = self._known[stores % CORES, before % CORES]
        for core in np.unique(before % CORES):
            own = (before % CORES == core) & (ends != 0)
            known[own] = _latest_by(began[core], ends[own])
        races = np.flatnonzero(known < before >> _CYCLE_SHIFT)
        races = races[np.argsort(stores[races])]
        pairs = np.stack([before[races], stores[races]]) % (1 << _CYCLE_SHIFT) >> _CORE_BITS
        for race in races[np.sort(np.unique(pairs, axis=1, return_index=True)[1])]:
            first, second = self._writer(before[race]), self._writer(stores[race])
            found = Race(SHARED_ARRAYS + int(offsets[race]), first, second, latest is self._latest[0])
            self._watched[second.core].report(found)

    def _writer(self, store: Any) -> Writer:
        return Writer(int(store % CORES), list(self._lines)[store % (1 << _CYCLE_SHIFT) >> _CORE_BITS])


def _latest_by(cycles: Numbers, limit: Any) -> Any:
    """The last of those that is no later than each limit, or else the first."""
    return cycles[np.maximum(np.searchsorted(cycles, limit, "right") - 1, 0)]
