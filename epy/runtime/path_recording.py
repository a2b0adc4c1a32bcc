"""Follows a launch's critical path as it runs.

Each core has a trail, which is the longest chain of work that leads to it. When a wait ends, the core takes over the
trail of the core that ended it.
"""

from typing import NamedTuple

from epy.backends.simulated import Event
from epy.profiling.critical_path import CriticalPath

_MOST_HOPS = 50_000  # then the trails are summed up, so that a long launch takes no more room


class Trail(NamedTuple):
    since: Event  # from which the core has not waited
    before: "Trail | CriticalPath"
    signal: Event | None = None  # with a trail `before`: the one that ended the wait


def _extend(path: CriticalPath, first: Event, last: Event) -> None:
    arithmetic, dram = last.working - first.working, last.stalled - first.stalled
    messages = last.in_spans - first.in_spans
    host = last.cycle - first.cycle - arithmetic - dram - messages
    path.add(
        first.core, first.cycle, last.cycle, arithmetic=arithmetic, messages=messages, dram=dram, host=host
    )


def _summed(trail: Trail) -> CriticalPath:
    """The path up to the trail's `since`."""
    hops = []
    while isinstance(trail.before, Trail):
        assert trail.signal
        hops.append((trail.before.since, trail.signal, trail.since))
        trail = trail.before
    path = trail.before.copy()
    for since, signal, wake in reversed(hops):
        _extend(path, since, signal)
        path.cycles["messages"] += wake.cycle - signal.cycle
    return path


class Trails:
    def __init__(self, start: int) -> None:
        self.by_core: dict[int, Trail] = {}
        self._start = start
        self._stops: dict[int, Event] = {}
        self._hops = 0

    def start(self, event: Event) -> None:
        path = CriticalPath()
        path.add(event.core, self._start, event.cycle, transfer=event.cycle - self._start)
        self.by_core[event.core] = Trail(event, path)

    def stop(self, event: Event) -> None:
        self._stops[event.core] = event

    def wake(self, event: Event, signal: Event, trail: Trail) -> None:
        """The signal has ended a wait. `trail` was its sender's at the time."""
        self.by_core[event.core] = Trail(event, trail, signal)
        self._hops += 1
        if self._hops % _MOST_HOPS == 0:
            self.by_core = {core: Trail(own.since, _summed(own)) for core, own in self.by_core.items()}

    def critical_path(self, core: int, end: int) -> CriticalPath:
        """`core` was the last to finish, at `end`."""
        path, stopped = CriticalPath(), self._start
        if core in self._stops:  # or else its kernel never began
            path, stopped = _summed(self.by_core[core]), self._stops[core].cycle
            _extend(path, self.by_core[core].since, self._stops[core])
        path.add(core, stopped, end, transfer=end - stopped)
        return path

    def arithmetic(self) -> int:
        """All the cores' cycles in the kernel, outside messages and stalls."""
        return sum(stop.working for stop in self._stops.values())
