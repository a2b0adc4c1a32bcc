"""All that one profile has collected. Devices' threads add to it, holding its lock."""

import threading
import weakref
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from epy.compiler.summary import CallPlan
from epy.firmware.linker import Linked
from epy.machine.protocol import CORES
from epy.profiling.critical_path import MOST_STRETCHES
from epy.profiling.limits import Effort
from epy.profiling.lines import LineCounts
from epy.profiling.occupancy import Occupancy
from epy.profiling.timeline import SEVERAL, Activity, Cause, Exchange, Lane, Sample, Stretch
from epy.profiling.traffic import Traffic

MOST_ACTIVITIES, MOST_EXCHANGES, MOST_SAMPLES = 400, 600, 150  # for each core
# A core's first calls are never joined. Each costs one, and one more for each core that it hears from.
SINGLE_EXCHANGES_BUDGET = 4000
MOST_NAMES = MOST_WAITS = 200


@dataclass(frozen=True, eq=False)
class DeviceIdentity:
    """Tells one opened device from another, without keeping it open."""

    name: str
    chaos: int | None


@dataclass
class Total:
    """The sums over one kernel's launches, or over one variable's copies in one direction."""

    count: int = 0
    cycles: int = 0
    transfer: int = 0
    bytes: int = 0

    def add(self, activity: Activity) -> None:
        self.cycles += activity.cycles
        self.transfer += activity.transfer
        self.bytes += activity.bytes


@dataclass
class CoreTally:
    waiting: int = 0
    dram: int = 0
    transfer: int = 0
    peak: Occupancy | None = None
    peak_data: int = 0
    activities: Lane[Activity] = field(default_factory=lambda: Lane(MOST_ACTIVITIES))
    first_exchanges: list[Exchange] = field(default_factory=list)
    budget: int = SINGLE_EXCHANGES_BUDGET  # what is left for those
    later_exchanges: Lane[Exchange] = field(default_factory=lambda: Lane(MOST_EXCHANGES))
    waits: Counter[tuple[str, Cause | None]] = field(default_factory=Counter)  # cycles, by place and cause
    critical_path: Lane[Stretch] = field(default_factory=lambda: Lane(MOST_STRETCHES))
    traffic: Traffic = field(default_factory=Traffic)  # what this core's own reads and writes caused
    totals: dict[tuple[str, str], Total] = field(default_factory=dict)
    samples: Lane[Sample] = field(default_factory=lambda: Lane(MOST_SAMPLES))

    @property
    def end(self) -> int:
        return self.activities.items[-1].end if self.activities.items else 0

    def add_activity(self, activity: Activity) -> None:
        self.waiting += activity.waiting
        self.dram += activity.dram
        self.transfer += activity.transfer
        self.activities.add(activity)

    @property
    def exchanges(self) -> list[Exchange]:
        return self.first_exchanges + self.later_exchanges.items

    @property
    def grain(self) -> int:
        """Neighbouring calls that fit in this many cycles would be joined."""
        return self.later_exchanges.grain

    def add_exchange(self, exchange: Exchange) -> None:
        if self.budget > 0:
            self.budget -= 1 + len(exchange.received)
            self.first_exchanges.append(exchange)
        else:
            self.later_exchanges.add(exchange)

    def add_wait(self, place: str, cause: Cause | None, cycles: int) -> None:
        if (place, cause) not in self.waits and len(self.waits) >= MOST_WAITS:
            place, cause = SEVERAL, cause and Cause(cause.core, SEVERAL)
        self.waits[place, cause] += cycles

    def add_sample(self, cycle: int, occupancy: Occupancy) -> None:
        self.samples.add(Sample(cycle, cycle, occupancy, occupancy))
        if self.peak is None or occupancy.used > self.peak.used:
            self.peak = occupancy
        self.peak_data = max(self.peak_data, occupancy.data)


class Tally:
    def __init__(self, is_detailed: bool) -> None:
        self.lock = threading.RLock()
        self.is_detailed = is_detailed  # or else only the next three are kept
        self.cycles = [0] * CORES
        self.issued_to: set[DeviceIdentity] = set()  # the devices that were given launches or copies
        self.programs: dict[Linked, str] = {}  # each that was prepared for a launch, with its kernel's name
        self.crowded: set[str] = set()  # the kernels whose machine code gave way to data
        self.host_copies = 0.0  # in cycles, as estimated
        self.devices: set[str] = set()  # "sim", "chaos", "board" or "python"
        self.cores = [CoreTally() for _ in range(CORES)]
        self.lines = LineCounts()
        self.plans: dict[str, CallPlan] = {}  # of each function under `@epy.jit`, for its latest call
        self.totals: dict[tuple[str, str], Total] = {}
        self.efforts: dict[str, Effort] = {}  # by kernel
        self._offsets: weakref.WeakKeyDictionary[object, int] = weakref.WeakKeyDictionary()

    @property
    def is_simulated(self) -> bool:
        """Whether all the work was simulated, so that every detail is known."""
        return self.devices <= {"sim", "chaos"}

    @property
    def duration(self) -> int:
        return max(core.end for core in self.cores)

    def offset(self, clock: object, now: int, cores: Iterable[int]) -> int:
        """What turns a device's time into the profile's. Each core's work stays in order, whatever its device."""
        known = self._offsets.get(clock)
        if known is None:
            known = self.duration - now
        self._offsets[clock] = offset = max(known, *(self.cores[core].end - now for core in cores))
        return offset

    def _listed_as(self, kind: str, name: str) -> tuple[str, str]:
        is_one_too_many = (kind, name) not in self.totals and len(self.totals) >= MOST_NAMES
        return kind, "(others)" if is_one_too_many else name

    def total(self, kind: str, name: str) -> Total:
        return self.totals.setdefault(self._listed_as(kind, name), Total())

    def add_plan(self, plan: CallPlan) -> None:
        if self.is_detailed and (plan.name in self.plans or len(self.plans) < MOST_NAMES):
            self.plans[plan.name] = plan

    def add_effort(self, kind: str, name: str, effort: Effort) -> None:
        self.efforts.setdefault(self._listed_as(kind, name)[1], Effort()).add(effort)

    def add_work(self, activities: dict[int, Activity]) -> None:
        """Adds one launch or copy, given as each core's activity."""
        first = next(iter(activities.values()))
        key = self._listed_as(first.kind, first.name)
        total = self.totals.setdefault(key, Total())
        total.count += first.count
        for core, activity in activities.items():
            own = self.cores[core].totals.setdefault(key, Total())
            own.count += activity.count
            own.add(activity)
            total.add(activity)
            self.cores[core].add_activity(activity)
