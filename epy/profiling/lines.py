"""Cycles by line of source."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from epy.compiler.source import Source
from epy.machine.protocol import CORES

Array = np.ndarray[Any, Any]
MOST_SOURCES = 200
_MOST_PROGRAMS = 32
_KINDS = 3  # of cycle. Bytes follow them
_THE_REST = Source("(other functions)", "# the cheapest of very many functions, together")


class LineSite(NamedTuple):
    source: Source
    lineno: int
    function: str


@dataclass(eq=False)
class LineSites:
    """The lines of one program, in the order of the rows in which its cycles are counted."""

    lines: list[LineSite]


@dataclass(frozen=True)
class LineCycles:
    """A line of source. Each list has a figure for each core."""

    filename: str
    lineno: int
    function: str
    text: str
    cycles: list[int]
    computing: list[int]
    waiting: list[int]
    dram: list[int]
    dram_bytes: list[int]
    mesh_bytes: list[int]


class LineCounts:
    def __init__(self) -> None:
        self._recent: dict[LineSites, Array] = {}  # by core, site and kind; adding to these is quick
        self._sources: dict[Source, dict[int, tuple[str, Array]]] = {}

    def add(self, sites: LineSites, core: int, cycles: Array, moved: Array) -> None:
        """Each has a row for each site: cycles computing, waiting and stalled; and bytes with DRAM and with cores."""
        cycles = np.hstack([cycles, moved])
        if sites not in self._recent:
            if len(self._recent) == _MOST_PROGRAMS:
                self._fold()
            self._recent[sites] = np.zeros((CORES, *cycles.shape), np.int64)
        self._recent[sites][core] += cycles

    def _add_to_line(self, site: LineSite, cycles: Array) -> None:
        lines = self._sources.setdefault(site.source, {})
        function, earlier = lines.get(site.lineno, (site.function, 0))
        lines[site.lineno] = function, earlier + cycles

    def _fold(self) -> None:
        for sites, cycles in self._recent.items():
            for row in np.flatnonzero(cycles.any(axis=(0, 2))):
                self._add_to_line(sites.lines[row], cycles[:, row])
        self._recent.clear()
        if len(self._sources) > MOST_SOURCES:
            for source in [source for source in self._ranked() if source is not _THE_REST][
                MOST_SOURCES // 2 :
            ]:
                total = sum(cycles for _, cycles in self._sources.pop(source).values())
                self._add_to_line(LineSite(_THE_REST, 1, ""), np.asarray(total))

    def _ranked(self) -> list[Source]:
        return sorted(
            self._sources,
            key=lambda source: -sum(int(c[:, :_KINDS].sum()) for _, c in self._sources[source].values()),
        )

    def by_source(self) -> dict[Source, list[LineCycles]]:
        """The lines that ran, with the costliest source first."""
        self._fold()
        return {
            source: [
                LineCycles(
                    source.filename,
                    lineno,
                    function,
                    source.line(lineno),
                    cycles[:, :_KINDS].sum(1).tolist(),
                    *cycles.T.tolist(),
                )
                for lineno, (function, cycles) in sorted(self._sources[source].items())
            ]
            for source in self._ranked()
        }
