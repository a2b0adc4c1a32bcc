"""What a front end gives: a unit, and the conditions under which it stays right."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from epy.compiler import ir
from epy.compiler.bindings import Guard
from epy.compiler.place import Place


@dataclass(eq=False)
class Lowered:
    unit: ir.Unit
    guards: list[Guard]
    argument_names: list[str]  # of the launch's parameters

    def is_current(self, residents: Collection[str]) -> bool:
        return all(guard.holds(residents) for guard in self.guards)


@contextlib.contextmanager
def depth_refused(place: Place) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise place.error(
            "this code is nested too deeply to compile; split it into shorter statements"
        ) from None
