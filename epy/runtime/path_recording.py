"""Follows a launch's critical path as it runs. Any of the simulator's live trails may turn out to be its beginning."""

from dataclasses import dataclass

from epy.backends.simulated import Hop, MessageLog
from epy.profiling.critical_path import CriticalPath

_MOST_HOPS = 50_000  # then the trails' older parts are summed up, so that a long launch takes no more room
_RECENT_HOPS = 500  # live trails mostly join within so many, and then share one sum


@dataclass(slots=True)
class _Trail:
    hop: Hop
    before: "_Trail | CriticalPath | None"


def _chain(trail: _Trail) -> list[_Trail]:
    """The trail and each that it continues, latest first."""
    chain = [trail]
    while isinstance(before := chain[-1].before, _Trail):
        chain.append(before)
    return chain


class Trails:
    def __init__(self, log: MessageLog, start: int) -> None:
        self._log, self._start = log, start
        self._live: dict[int, _Trail | None] = {0: None}
        self._new_hops = 0

    def update(self) -> None:
        """Call this after each update of the log."""
        known, live = dict(self._live), self._log.live_trails()
        for number in live:
            hops = []
            while number not in known:
                hops.append((number, hop := self._log.hop(number)))
                number = hop.before
            for made, hop in reversed(hops):
                known[made] = _Trail(hop, known[hop.before])
            self._new_hops += len(hops)
        self._live = {number: known[number] for number in {0, *live}}
        if self._new_hops > _MOST_HOPS:
            self._sum_older_parts()

    def _sum_older_parts(self) -> None:
        self._new_hops = 0
        for chain in map(_chain, filter(None, self._live.values())):
            if len(chain) > 2 * _RECENT_HOPS:
                chain[_RECENT_HOPS - 1].before = self._summed(chain[_RECENT_HOPS:])

    def _summed(self, chain: list[_Trail]) -> CriticalPath:
        first = chain[-1]
        if isinstance(first.before, CriticalPath):
            path = first.before.copy()
        else:
            path = CriticalPath()
            path.add(first.hop.core, self._start, first.hop.start, transfer=first.hop.start - self._start)
        for trail in reversed(chain):
            _, core, start, end, working, stalled, in_spans, flight = trail.hop
            asleep = end - start - working - stalled - in_spans
            path.add(
                core, start, end, arithmetic=working, messages=in_spans + flight, dram=stalled, host=asleep
            )
        return path

    def critical_path(self, core: int, end: int) -> CriticalPath:
        """`core` was the last to finish, at `end`."""
        trail = self._live[self._log.trail(core)]  # none, if its kernel never began
        path, stopped = (
            (self._summed(_chain(trail)), trail.hop.end) if trail else (CriticalPath(), self._start)
        )
        path.add(core, stopped, end, transfer=end - stopped)
        return path
