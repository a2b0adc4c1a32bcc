"""`epy.profile()`, and the profile as its user sees it."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from epy.machine.protocol import CLOCK_HZ
from epy.profiling.document import core_figures, document, host_copies
from epy.profiling.lines import LineCycles
from epy.profiling.tally import Tally

_open: list[Tally] = []


class Profile:
    """Covers the work that was issued while it was open, each piece from when it has ended.

    Each list has an entry for each core. One that only the simulator can know is None on other devices.
    """

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self.cycles = tally.cycles  # in kernels, without transfers and the time spent waiting for the host

    @property
    def duration(self) -> int:
        """Cycles from the first byte sent to the last byte back. Off the simulator, the host's clock counts them."""
        with self._tally.lock:
            return self._tally.duration

    @property
    def host_copies(self) -> int | None:
        """The cycles that a board's host would take to copy to and from DRAM. They are not in `duration`."""
        with self._tally.lock:
            return host_copies(self._tally)

    @property
    def seconds(self) -> float:
        """The busiest core's cycles, at the Parallella's 600 MHz."""
        return max(self.cycles) / CLOCK_HZ

    def _by_core(self, figure: str) -> list[int] | None:
        with self._tally.lock:
            return [core[figure] for core in core_figures(self._tally)] if self._tally.is_simulated else None

    @property
    def computing(self) -> list[int] | None:
        """Cycles spent computing. With `waiting` and `dram`, this makes up `cycles`."""
        return self._by_core("computing")

    @property
    def waiting(self) -> list[int] | None:
        """Cycles spent waiting for other cores."""
        return self._by_core("waiting")

    @property
    def dram(self) -> list[int] | None:
        """Cycles for which kernels stalled on DRAM."""
        return self._by_core("dram")

    @property
    def transfer(self) -> list[int] | None:
        """Cycles outside kernels, spent on code, arguments, results and copies."""
        return self._by_core("transfer")

    @property
    def peak_memory(self) -> list[int] | None:
        """The most bytes of the 32 KB that were in use, the VM and the code included."""
        return self._by_core("peak_memory")

    @property
    def peak_data(self) -> list[int] | None:
        """The most bytes that the program's own data took."""
        return self._by_core("peak_data")

    @property
    def lines(self) -> list[LineCycles]:
        """The lines that ran on the simulator, costliest first."""
        with self._tally.lock:
            lines = [line for lines in self._tally.lines.by_source().values() for line in lines]
        return sorted(lines, key=lambda line: -sum(line.cycles))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the form that the name's ending asks for: .html, .json, .trace.json or .txt."""
        from epy.profiling.files import save

        save(document(self._tally), path)

    def __rich__(self) -> Any:
        from epy.profiling.terminal import tables

        return tables(document(self._tally))

    def __repr__(self) -> str:
        from epy.profiling.terminal import plain_text

        return plain_text(self)

    def _repr_html_(self) -> str:
        from epy.profiling.page import framed

        return framed(document(self._tally))


@contextlib.contextmanager
def _opened(tally: Tally) -> Iterator[Profile]:
    _open.append(tally)
    try:
        yield Profile(tally)
    finally:
        _open.remove(tally)


def profile() -> contextlib.AbstractContextManager[Profile]:
    """Records where the cores' cycles and memory go, in the work that the block issues."""
    return _opened(Tally(is_detailed=True))


def count_cycles() -> contextlib.AbstractContextManager[Profile]:
    """A profile that has only `cycles` and `seconds`, and costs no time."""
    return _opened(Tally(is_detailed=False))


def open_tallies() -> list[Tally]:
    return list(_open)
