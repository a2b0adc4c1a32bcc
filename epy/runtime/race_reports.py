"""Watches one launch for races on its shared arrays, and words what is found."""

import warnings
import weakref
from collections.abc import Sequence

import numpy as np

from epy.compiler.bindings import SharedData
from epy.errors import DeviceError, KernelWarning
from epy.runtime.deadlock import Position
from epy.runtime.mailbox import Mailbox
from epy.runtime.nesting import parts_of, path_text
from epy.runtime.preparation import Prepared
from epy.runtime.races import Race, RaceFinder, Writer
from epy.splitting import Split

_finders: weakref.WeakKeyDictionary[Mailbox, RaceFinder] = weakref.WeakKeyDictionary()


def _element(address: int, prepared: Prepared) -> str:
    for label, value in prepared.named_inputs:
        for part, path in parts_of(value.whole if isinstance(value, Split) else value):
            if isinstance(part, SharedData):
                array = prepared.narrowed_arrays.stand_in(part)
                position = (address - array._address) // array._dtype.width
                if 0 <= position < np.prod(array.shape):
                    index = ", ".join(map(str, np.unravel_index(position, array.shape)))
                    return f"element [{index}] of {label}{path_text(path)}"
    return "an element of a shared array"


def _line(writer: Writer) -> str:
    source, lineno, function = writer.line
    return f"  core {writer.core}: {Position(source.filename, lineno, function, source.line(lineno))}"


class RaceWatch:
    def __init__(self, mailbox: Mailbox, cores: Sequence[int], prepared: Prepared) -> None:
        self.error: tuple[int, BaseException] | None = None  # with its core
        self._mailbox, self._cores, self._prepared = mailbox, cores, prepared
        self._reported: set[frozenset[object]] = set()
        self._finder = _finders.get(mailbox) or _finders.setdefault(mailbox, RaceFinder(mailbox))
        self._finder.watch(cores, prepared.linked, prepared.name, self._report)

    def look(self) -> None:
        self._finder.look()

    def end(self) -> None:
        self._finder.release(self._cores)
        if self._finder.is_idle:
            del _finders[self._mailbox]

    def _report(self, race: Race) -> None:
        first, second = race.first, race.second
        lines = frozenset([first.line, second.line, race.loses_update])
        if self.error or lines in self._reported:
            return
        self._reported.add(lines)
        verb, outcome = (
            ("update", "an update can be lost") if race.loses_update else ("write", "either may win")
        )
        message = (
            f"cores {first.core} and {second.core} both {verb} {_element(race.address, self._prepared)} "
            f"without meeting in between, so {outcome}\n{_line(first)}\n{_line(second)}"
        )
        filename, lineno = second.line.source.filename, second.line.lineno
        if race.loses_update:
            error = DeviceError(
                f"{message}\nUse epy.atomic_add(), or `with epy.lock(0):`, or give each core an element of its own."
            )
            error.core, error.filename, error.lineno = second.core, filename, lineno
            self.error = second.core, error
            return
        try:
            warnings.warn_explicit(message, KernelWarning, filename, lineno)
        except KernelWarning as warning:  # a filter has made it an error
            self.error = second.core, warning.with_traceback(None)
