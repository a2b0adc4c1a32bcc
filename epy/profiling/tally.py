"""All that one profile has collected. Devices' threads add to it, holding its lock."""

import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field

from epy.firmware.linker import Linked
from epy.machine.protocol import CORES
from epy.profiling.lines import LineCounts
from epy.profiling.occupancy import Occupancy
from epy.profiling.timeline import Activity, Exchange, Lane, Sample

MOST_ACTIVITIES, MOST_EXCHANGES, MOST_SAMPLES = 400, 600, 150  # for each core
MOST_NAMES = 200


@dataclass(frozen=True, eq=False)
class DeviceIdentity:
    """Tells one opened device from another, without keeping it open."""

    name: str
    chaos: int | None


@dataclass
class CoreTally:
    waiting: int = 0
    dram: int = 0
    transfer: int = 0
    peak: Occupancy | None = None
    peak_data: int = 0
    activities: Lane[Activity] = field(default_factory=lambda: Lane(MOST_ACTIVITIES))
    exchanges: Lane[Exchange] = field(default_factory=lambda: Lane(MOST_EXCHANGES))
    samples: Lane[Sample] = field(default_factory=lambda: Lane(MOST_SAMPLES))

    @property
    def end(self) -> int:
        return self.activities.items[-1].end if self.activities.items else 0

    def add_activity(self, activity: Activity) -> None:
        self.waiting += activity.waiting
        self.dram += activity.dram
        self.transfer += activity.transfer
        self.activities.add(activity)

    def add_sample(self, cycle: int, occupancy: Occupancy) -> None:
        self.samples.add(Sample(cycle, cycle, occupancy, occupancy))
        if self.peak is None or occupancy.used > self.peak.used:
            self.peak = occupancy
        self.peak_data = max(self.peak_data, occupancy.data)


@dataclass
class Total:
    """The sums over one kernel's launches, or over one variable's copies in one direction."""

    count: int = 0
    cycles: int = 0
    transfer: int = 0
    bytes: int = 0


class Tally:
    def __init__(self, is_detailed: bool) -> None:
        self.lock = threading.RLock()
        self.is_detailed = is_detailed  # or else only the next three are kept
        self.cycles = [0] * CORES
        self.issued_to: set[DeviceIdentity] = set()  # the devices that were given launches or copies
        self.programs: dict[Linked, str] = {}  # each that was prepared for a launch, with its kernel's name
        self.crowded: set[str] = set()  # the kernels whose machine code gave way to data
        self.devices: set[str] = set()  # "sim", "chaos", "board" or "python"
        self.cores = [CoreTally() for _ in range(CORES)]
        self.lines = LineCounts()
        self.totals: dict[tuple[str, str], Total] = {}
        self._offsets: weakref.WeakKeyDictionary[object, int] = weakref.WeakKeyDictionary()

    @property
    def is_simulated(self) -> bool:
        """Whether all the work was simulated, so that every detail is known."""
        return self.devices <= {"sim", "chaos"}

    def offset(self, clock: object, now: int, cores: Iterable[int]) -> int:
        """What turns a device's time into the profile's. Each core's work stays in order, whatever its device."""
        known = self._offsets.get(clock)
        if known is None:
            known = max(core.end for core in self.cores) - now
        self._offsets[clock] = offset = max(known, *(self.cores[core].end - now for core in cores))
        return offset

    def total(self, kind: str, name: str) -> Total:
        is_one_too_many = (kind, name) not in self.totals and len(self.totals) >= MOST_NAMES
        return self.totals.setdefault((kind, "(others)" if is_one_too_many else name), Total())

    def add_work(self, activities: dict[int, Activity]) -> None:
        """Adds one launch or copy, given as each core's activity."""
        first = next(iter(activities.values()))
        total = self.total(first.kind, first.name)
        total.count += first.count
        for core, activity in activities.items():
            total.cycles += activity.cycles
            total.transfer += activity.transfer
            total.bytes += activity.bytes
            self.cores[core].add_activity(activity)
