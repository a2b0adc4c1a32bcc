"""The part of the shared DRAM that holds shared arrays, as the host accounts for it."""

import gc
import threading
import weakref
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from epy.errors import DeviceError
from epy.machine.protocol import BUFFER_LINE_BYTES, SHARED_ARRAYS, SHARED_ARRAYS_BYTES
from epy.machine.record import round_up

Bytes = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Allocation:
    """A shared array's room in DRAM, which is free once nothing refers to this."""

    heap: "SharedHeap"
    address: int
    size: int


class SharedHeap:
    """Allocates shared arrays. Issued work need not keep an allocation: what fills it next is queued behind."""

    def __init__(self) -> None:
        self.is_lost = False
        self._lock = threading.Lock()
        self._live: weakref.WeakSet[Allocation] = weakref.WeakSet()
        self._scratch: weakref.ref[Allocation] | None = None

    @property
    def used(self) -> int:
        with self._lock:
            return sum(allocation.size for allocation in self._live)

    def _gaps(self) -> list[range]:
        taken = sorted(
            (allocation.address, allocation.address + allocation.size) for allocation in self._live
        )
        starts = [SHARED_ARRAYS, *(end for _, end in taken)]
        ends = [*(start for start, _ in taken), SHARED_ARRAYS + SHARED_ARRAYS_BYTES]
        return list(map(range, starts, ends))

    def _take(self, size: int) -> Allocation | None:
        with self._lock:
            gap = min((gap for gap in self._gaps() if len(gap) >= size), key=len, default=None)
            if gap is None:
                return None
            allocation = Allocation(self, gap.start, size)
            self._live.add(allocation)
            return allocation

    def allocate(self, size: int) -> Allocation:
        size = round_up(size)
        if size <= SHARED_ARRAYS_BYTES:
            if allocation := self._take(size):
                return allocation
            gc.collect()  # a handle may be waiting in a cycle
            if allocation := self._take(size):
                return allocation
        with self._lock:
            gaps = list(map(len, self._gaps()))
        scattered = f", at most {max(gaps):,} of them in one piece" if max(gaps) < sum(gaps) else ""
        raise MemoryError(
            f"this array needs {size:,} bytes, and {sum(gaps):,} of the {SHARED_ARRAYS_BYTES:,} for shared arrays "
            f"are free{scattered}. Drop the handles of others, or use kernel.stream()"
        )

    def scratch(self, size: int) -> Allocation:
        """Room for a launch's narrowed copies. Such launches run one at a time, so they all use the same."""
        room = self._scratch() if self._scratch else None
        if room is None or room.size < size:
            self._scratch = weakref.ref(room := self.allocate(size))
        return room

    def _widest_gap(self) -> range:
        """In whole lines of a core's buffer."""
        with self._lock:
            gap = max(self._gaps(), key=len)
        return range(gap.start + -gap.start % BUFFER_LINE_BYTES, gap.stop - gap.stop % BUFFER_LINE_BYTES)

    def workspace(self, needed: int) -> range:
        """The largest free stretch, for work that has every core. Whatever is put there next is queued behind that."""
        if len(self._widest_gap()) < needed:
            gc.collect()
        if len(gap := self._widest_gap()) < needed:
            raise MemoryError(
                f"the arrays of this call need {needed:,} bytes of shared DRAM, and {len(gap):,} of its "
                f"{SHARED_ARRAYS_BYTES:,} are free in one piece. Pass less at a time, or use kernel.stream()"
            )
        return gap

    def require_own(self, heap: "SharedHeap") -> None:
        if heap.is_lost:
            raise DeviceError("this shared array was lost when its chip was restarted")
        if heap is not self:
            raise ValueError("this shared array belongs to another device")
