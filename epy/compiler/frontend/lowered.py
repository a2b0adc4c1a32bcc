"""What a front end gives: a unit, and the conditions under which it stays right."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from epy.compiler import ir
from epy.compiler.bindings import Guard
from epy.compiler.namespaces import Namespace, Residents
from epy.compiler.place import Place


@dataclass(eq=False)
class Lowered:
    unit: ir.Unit
    guards: list[Guard]
    argument_names: list[str]  # of the launch's parameters
    declared_global: frozenset[tuple[str, Namespace]] = frozenset()

    def as_seen(self, residents: Residents) -> Residents:
        """Throughout a unit, a resident variable also hides a name that any of its functions declares global."""
        seen = dict(residents)
        for name, namespace in self.declared_global:
            if name in seen:
                seen[name] |= {namespace}
        return seen

    def is_current(self, residents: Residents) -> bool:
        seen = self.as_seen(residents)
        return all(guard.holds(seen) for guard in self.guards)


@contextlib.contextmanager
def depth_refused(place: Place) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise place.error(
            "this code is nested too deeply to compile; split it into shorter statements"
        ) from None
