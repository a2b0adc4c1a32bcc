"""The sentences that say how long some work took, what limited a kernel, and how near it came to that limit."""

from collections import Counter
from dataclasses import dataclass, field

from epy.machine.protocol import CLOCK_HZ
from epy.profiling.traffic import LINK_BYTES_PER_CYCLE, Traffic


@dataclass
class Effort:
    """The sums over one kernel's launches."""

    path: Counter[str] = field(default_factory=Counter)  # the critical path's cycles, by kind
    arithmetic: int = 0  # on all its cores, outside messages
    available: int = 0  # the cycles that those cores had, while the launch lasted
    traffic: Traffic = field(default_factory=Traffic)

    def add(self, other: "Effort") -> None:
        self.path.update(other.path)
        self.arithmetic += other.arithmetic
        self.available += other.available
        self.traffic.add(other.traffic)


def _share(part: float, whole: int) -> str:
    return "under 1%" if part * 100 < whole else f"{part / whole:.0%}"


def whole_call(duration: int, busiest: int, is_simulated: bool) -> str:
    """`busiest` is the most cycles that a core spent in kernels."""
    return (
        f"{duration:,} {'simulated ' * is_simulated}cycles ({duration / CLOCK_HZ * 1000:.3f} ms) with transfers; "
        f"the busiest core's kernels took {busiest:,} ({_share(busiest, max(duration, busiest, 1))})."
    )


def limit(name: str, effort: Effort) -> str:
    path, length = effort.path, effort.path.total()
    busy = f"its cores did arithmetic for {_share(effort.arithmetic, effort.available)} of the time"
    busiest = max(effort.traffic.mesh_links().values(), default=0) / LINK_BYTES_PER_CYCLE
    cycles, what, how_near = max(
        (path["arithmetic"], "arithmetic", busy),
        (
            path["dram"] + path["transfer"],
            "the link to DRAM",
            f"the link was busy for {_share(effort.traffic.link_cycles, length)} of the time",
        ),
        (
            path["messages"],
            "messages",
            f"the busiest mesh link carried {_share(busiest, length)} of what it can",
        ),
        (path["host"], "waiting for the host", busy),
    )
    return f"{name} was limited by {what}, at {_share(cycles, length)} of its critical path; {how_near}."
