"""Progress bars, for work that takes a while and a user who is looking."""

import concurrent.futures
import contextlib
import os
import time
from collections.abc import Callable
from typing import Any

from epy.machine.protocol import CLOCK_HZ
from epy.runtime.closing import stderr_is_a_terminal
from epy.runtime.futures import stopped_by_ctrl_c
from epy.runtime.work import MAX_QUEUED, Work, WorkQueue

DELAY_SECONDS = 0.5
REDRAW_SECONDS = 0.1


def _is_watched() -> bool:
    return (
        stderr_is_a_terminal() and os.environ.get("TERM") != "dumb" and os.environ.get("EPY_PROGRESS") != "0"
    )


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 3600}:{int(seconds) // 60 % 60:02}:{int(seconds) % 60:02}"


class Bar:
    """A progress bar. It has no thread of its own: whoever waits keeps calling `update`."""

    def __init__(
        self,
        name: str,
        unit: str,
        is_wanted: bool,
        total: Callable[[], int | None] = lambda: None,
    ) -> None:
        self._name, self._unit, self._total = name, unit, total
        self._is_wanted = is_wanted and _is_watched()
        self._began: float | None = None
        self._next_drawing = 0.0
        self._is_drawn = False

    def update(self, done: int, queued: int, queue_size: int) -> None:
        if not self._is_wanted:
            return
        now = time.monotonic()
        if self._began is None:
            self._began, self._next_drawing = now, now + DELAY_SECONDS
        if now < self._next_drawing:
            return
        from epy.streaming.terminal import BarLine, screen  # rich takes a while to import

        self._next_drawing, self._is_drawn = now + REDRAW_SECONDS, True
        seconds, total = now - self._began, self._total()
        rate = done / seconds
        count = f"{_short(done)}{'' if total is None else f'/{_short(total)}'} {self._unit}"
        details = f"{count}  {_short(rate)}/s  queue {queued}/{queue_size}  {_clock(seconds)}"
        screen.show(self, BarLine(self._name, done, total, details))

    def close(self) -> None:
        if self._is_drawn:
            from epy.streaming.terminal import screen

            screen.remove(self)


def _short(number: float) -> str:
    if number >= 1e6:
        return f"{number / 1e6:,.1f}M"
    return f"{number:.1f}" if isinstance(number, float) and number < 100 else f"{number:,.0f}"


def watch_launch(name: str, work: Work[Any], queue: WorkQueue) -> None:
    """On a terminal, shows a bar until the launch has ended. Elsewhere returns at once."""
    if not _is_watched() or work.is_debugged:
        return
    bar = Bar(name, "cycles", True)
    with stopped_by_ctrl_c(work.future), contextlib.closing(bar):
        while not work.future.done():
            seconds = max(queue.now - work.started, 0) if work.future.running() else 0
            bar.update(round(seconds * CLOCK_HZ), queue.backlog, MAX_QUEUED)
            with contextlib.suppress(concurrent.futures.TimeoutError):
                work.future.exception(REDRAW_SECONDS)
