"""A profiler for a core that runs an interpreter. It counts every cycle, and changes none.

The host labels addresses with *sites*, numbered from 1, such as lines of source. A core is at the site of its
program counter if that is labelled as machine code. Otherwise it is at that of the bytecode just before its pointer
register, as of the last indirect jump. Site 0 in a label leaves the core at the site where it was.

Only the cycles in which timer 0 runs are counted. They go to site 0 from when the core reads that timer until it
next sets it with its pointer at a site.
A *picture* is a copy of the core's memory: one is taken when the core reads the timer, and at some of the jumps that
follow growth of its heap or stack.
`epysim.messages` tells what is recorded of bytecode that has a *tag*.
A probe can also log the stores to a part of memory, and when bytecode that is a *meeting* begins and ends.
"""

import ctypes
import mmap
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from epysim.engine.probe_state import (
    LABEL_CAPACITY,
    SITE_CAPACITY,
    STORE_CAPACITY,
    Account,
    EventRecord,
    MessageState,
    ProbeState,
    RoleRecord,
    StoreRecord,
    WindowRecord,
)
from epysim.engine.probing import COPYING, MACHINE_CODE, MEETING, ODD, STALLING, TAG_SHIFT
from epysim.engine.state import NEVER, CoreState
from epysim.memory_map import SRAM_SIZE

Array = np.ndarray[Any, Any]


class FieldRole(NamedTuple):
    """What a signal does. The values on one channel, from one core to another, are received in order."""

    sends: int = 0  # a channel, from 1 to 3
    receives: int = 0
    is_by_rank: bool = True  # a wait for it names its sender's rank in the group, and not its number


class InterpreterLayout(NamedTuple):
    """Where the interpreter keeps things. From `waiting` to `page`, they are addresses."""

    pointer_register: int
    waiting: int  # of an aligned 16 bits that are not 0 while it waits for another core
    heap: int  # of the word that holds the end of its heap, which grows upwards
    stack: int  # likewise for its stack, which grows downwards
    page: int  # of the number of the page of bytecode that is in the page frame
    page_bytes: int
    awaited_shift: (
        int  # in the word that holds `waiting`: where a bit for each core that may end the wait begins
    )
    roles: Mapping[int, FieldRole]  # by address
    value_sizes: tuple[int, ...]  # by the low four bits of a sent value's upper word


class Window(NamedTuple):
    """The stores to log: those from the address `lowest` up, and those to a core's copies of lines of that memory."""

    lowest: int
    copies: int  # the address of the first
    lines: int
    line_bytes: int
    bases: int  # the address of the word that says which memory the first is a copy of
    base_stride: int  # from there to the next one's


class Picture(NamedTuple):
    cycle: int
    pointer: int
    memory: bytes


class Labels:
    """Those of one program. Its bytecode from the address `page_frame` on is paged."""

    def __init__(self, layout: InterpreterLayout, page_frame: int) -> None:
        self.page_frame = page_frame
        self.sites = 1
        self._page_bytes = layout.page_bytes
        self._table = np.zeros(LABEL_CAPACITY, np.uint32)
        self._used = SRAM_SIZE // 2
        self._odd = 0

    def bytecode(
        self, start: int, size: int, site: int, tag: int = 0, page: int = 0, meets: bool = False
    ) -> None:
        """Call this for the instructions in their order."""
        if start >= self.page_frame:
            start += SRAM_SIZE - self.page_frame + page * self._page_bytes
        self._odd ^= ODD
        self._set(start, size, site, (tag << TAG_SHIFT | self._odd if tag else 0) | MEETING * meets)

    def machine_code(self, address: int, site: int) -> None:
        self._set(address, 2, site, MACHINE_CODE)

    def stalling(self, start: int, size: int) -> None:
        """A routine whose time counts as stalled, such as one that waits for DMA."""
        self._set(start, size, 0, STALLING)

    def copying(self, start: int, size: int) -> None:
        """A routine whose stores only move lines to or from their copies, and are not logged."""
        self._set(start, size, 0, COPYING)

    def _set(self, start: int, size: int, site: int, flags: int) -> None:
        end = (start + size) // 2
        if site >= SITE_CAPACITY or end > LABEL_CAPACITY:
            raise ValueError("the program is too large for a probe")
        self._table[start // 2 : end] = site | flags
        self.sites, self._used = max(self.sites, site + 1), max(self._used, end)


class Probe:
    """Use it between runs of the chip."""

    def __init__(self, core: CoreState, layout: InterpreterLayout) -> None:
        memory = mmap.mmap(-1, ctypes.sizeof(ProbeState), access=mmap.ACCESS_COPY)
        self._state = state = ProbeState.from_buffer(memory)
        self._core = core
        self._labels: Labels | None = None
        self._table = np.frombuffer(state.labels, np.uint32)  # type: ignore[call-overload]
        self._accounts = np.frombuffer(state.accounts, np.int64).reshape(-1, len(Account._fields_))  # type: ignore[call-overload]
        self._stores = np.frombuffer(state.stores, np.int64).reshape(-1, len(StoreRecord._fields_))  # type: ignore[call-overload]
        state.pointer_register, state.page_bytes = layout.pointer_register, layout.page_bytes
        state.flag_word, state.flag_mask = layout.waiting // 4, 0xFFFF << layout.waiting % 4 * 8
        state.heap_word, state.stack_word, state.page_word = (
            layout.heap // 4,
            layout.stack // 4,
            layout.page // 4,
        )
        state.awaited_shift = layout.awaited_shift
        state.value_sizes[: len(layout.value_sizes)] = layout.value_sizes
        for address, role in layout.roles.items():
            state.roles[address] = RoleRecord(*role, True)

    def start(self, labels: Labels, cycle: int) -> None:
        """Counts afresh from `cycle`, which is the chip's present one."""
        state, core = self._state, self._core
        if labels is not self._labels:
            self._table[: labels._used] = labels._table[: labels._used]
            self._labels, state.page_frame = labels, labels.page_frame
        self._accounts[: labels.sites] = 0
        state.since = state.started = state.stopped = state.last_awake = cycle
        state.heap, state.lowest_stack = core.sram[state.heap_word], NEVER
        state.site = state.doing = state.fullest_compacted = 0
        state.event_count = state.parcel_dwords = state.parcel_count = state.parcel_end = 0
        state.picture_count = state.link_cycles = 0
        state.bytes_to[:] = state.bytes_from[:] = [0] * len(state.bytes_to)
        state.present, state.messages = EventRecord(core=core.number), MessageState()
        core.context.seen = core.context.doing = core.context.change_count = 0
        core.probe, core.is_probed = ctypes.pointer(state), True  # type: ignore[assignment]

    def stop(self) -> None:
        self._core.is_probed = False

    def log_stores(self, window: Window | None) -> None:
        self._state.window, self._state.store_count = WindowRecord(*window or ()), 0

    def take_stores(self) -> Array:
        """A row for each since the last call: its cycle, site and address. Call it at least every 250,000 cycles."""
        count, self._state.store_count = self._state.store_count, 0
        if count > STORE_CAPACITY:
            raise OverflowError("a probe's stores were not read in time")
        return np.array(self._stores[:count])

    @property
    def times(self) -> tuple[int, int, int]:
        """The cycles at which the core set its timer, read it, and was last seen with it running."""
        return self._state.started, self._state.stopped, self._state.last_awake

    def cycles(self) -> Array:
        """A row for each site: computing, waiting for other cores, and stalled. The next `start` clears it."""
        assert self._labels
        return self._accounts[: self._labels.sites, :3]  # type: ignore[no-any-return]

    def bytes_moved(self) -> Array:
        """Likewise: to and from DRAM, and to and from cores."""
        assert self._labels
        return self._accounts[: self._labels.sites, 3:5]  # type: ignore[no-any-return]

    @property
    def traffic(self) -> tuple[list[int], list[int], int]:
        """The bytes written to and read from each core and then DRAM, and the cycles spent holding the eLink."""
        return self._state.bytes_to[:], self._state.bytes_from[:], self._state.link_cycles

    def take_pictures(self) -> list[Picture]:
        state = self._state
        taken, state.picture_count = state.pictures[: state.picture_count], 0
        return sorted(Picture(picture.cycle, picture.pointer, bytes(picture.sram)) for picture in taken)
