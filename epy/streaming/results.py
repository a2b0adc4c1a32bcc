"""What `kernel.map` and `kernel.stream` return."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Generator, Iterator
from typing import TypeVar

from epy.streaming.report import MapReport, Meter

R = TypeVar("R")


def _close(results: Generator[R, None, None]) -> None:
    with contextlib.suppress(ValueError):  # Python is exiting while another thread is inside it
        results.close()


class Results(Iterator[R]):
    """An iterator of results. Its work stops when it is closed, or when nothing refers to it any more."""

    def __init__(self, results: Generator[R, None, None], meter: Meter) -> None:
        self._results = results
        self._meter = meter
        weakref.finalize(self, _close, results)  # at exit too

    def __next__(self) -> R:
        return next(self._results)

    def close(self) -> None:
        self._results.close()

    def __enter__(self) -> Results[R]:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def report(self) -> MapReport:
        """What has held the work back so far."""
        return self._meter.report()
