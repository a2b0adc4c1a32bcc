"""Draws the progress bars on standard error, out of the way of whatever is printed."""

import os
import sys
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple, TextIO

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

_BAR_WIDTH = 16


class BarLine(NamedTuple):
    name: str
    done: int
    total: int | None
    details: str


class _MakingWay:
    """Stands for a standard stream. Rich's own stand-in would wrap the text, and end its unfinished lines."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        return screen.write(self.stream, text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


class _Screen:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._lines: dict[object, BarLine] = {}
        self._live: Live | None = None
        self._is_mid_line = False

    def show(self, owner: object, line: BarLine) -> None:
        with self._lock:
            if not self._lines:
                self._console = Console(file=getattr(sys.stderr, "stream", sys.stderr))
                for name in ("stdout", "stderr"):
                    if (
                        (stream := getattr(sys, name))
                        and stream.isatty()
                        and not isinstance(stream, _MakingWay)
                    ):
                        setattr(sys, name, _MakingWay(stream))
            self._lines[owner] = line
            if not self._is_mid_line:
                self._draw()

    def _draw(self) -> None:
        table = Table.grid(padding=(0, 1))
        for name, done, total, details in self._lines.values():
            table.add_row(Text(name), ProgressBar(total, done, _BAR_WIDTH), Text(details))
        for column in table.columns:
            column.no_wrap = True
        if not self._live:
            self._live = Live(
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
            self._console.show_cursor()  # a process that is killed could not show it again
        self._live.update(table, refresh=True)

    def _erase(self) -> None:
        if self._live:
            live, self._live = self._live, None
            live.stop()

    def write(self, stream: TextIO, text: str) -> int:
        with self._lock:
            self._erase()
            self._is_mid_line = not text.endswith("\n") if text else self._is_mid_line
            return stream.write(text)

    def remove(self, owner: object) -> None:
        with self._lock:
            self._lines.pop(owner, None)
            self._erase()
            for name in () if self._lines else ("stdout", "stderr"):
                self._is_mid_line = False
                if isinstance(stream := getattr(sys, name), _MakingWay):
                    setattr(sys, name, stream.stream)


screen = _Screen()
if hasattr(os, "register_at_fork"):  # a loader's process must neither erase the bars nor wait for their lock
    os.register_at_fork(after_in_child=lambda: vars(screen).update(vars(_Screen())))
