"""The simulated chip, as the host sees it."""

import contextlib
import ctypes
import functools
import mmap
import operator
import os
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from epysim import timing
from epysim.chaos import LONGEST_STAGGER_BITS, Chaos
from epysim.disassembly import disassemble
from epysim.engine.state import NEVER, CoreState, Count, FaultKind, HostRequest, Machine
from epysim.errors import CoreFault
from epysim.memory_map import (
    ALL_INTERRUPTS,
    CORES,
    DRAM_BASE,
    DRAM_SIZE,
    GENERAL_REGISTERS,
    NODE_SIZE,
    SPECIAL_COUNT,
    SRAM_SIZE,
    Config,
    Interrupt,
    SpecialRegister,
    Status,
    core_address,
    core_id,
    is_register,
    special_address,
)
from epysim.messages import MessageLog, ParcelSize
from epysim.probe import InterpreterLayout, Probe
from epysim.program import Executable, read_program

_CORE_AT = {core_id(core): core for core in range(CORES)}
_REGISTER_OFFSETS = frozenset(
    filter(is_register, range(GENERAL_REGISTERS, special_address(SPECIAL_COUNT), 4))
)
_LONGEST_RUN = 1 << 48  # Five simulated days. A spinning chip gets there at once, and must have time left.
# Looking these up in their enum on each call would slow the host by a tenth.
_RUN, _SRAM_WRITTEN, _WRITE_REGISTER = map(
    int, (HostRequest.RUN, HostRequest.SRAM_WRITTEN, HostRequest.WRITE_REGISTER)
)
_WRITE_ONLY = (
    SpecialRegister.ILATST,
    SpecialRegister.ILATCL,
    SpecialRegister.FSTATUS,
    SpecialRegister.DEBUGCMD,
    SpecialRegister.RESETCORE,
)
_FAULT_MESSAGES = {
    FaultKind.UNKNOWN_INSTRUCTION: "unknown instruction",
    FaultKind.UNKNOWN_REGISTER: "no special register at {:#x}",
    FaultKind.UNSUPPORTED_REGISTER: "the register at {:#x} was set, but what it controls is not simulated",
    FaultKind.BAD_FETCH: "jump to {:#x}, where no instruction can be",
    FaultKind.BAD_LOAD: "load from {:#x}, where there is no memory",
    FaultKind.BAD_STORE: "store to {:#x}, where there is no memory",
    FaultKind.MISALIGNED: "misaligned access to {:#x}",
    FaultKind.BAD_TESTSET: "TESTSET on {:#x}, which is not a global address in a core's memory",
    FaultKind.BAD_DMA: "DMA at {:#x}, which is misaligned or not memory",
    FaultKind.BAD_DESCRIPTOR: "the DMA descriptor at {:#x} is misplaced, has a zero count or asks for slave mode",
    FaultKind.FLOODED: "too many packets are in flight, the last to {:#x}",
}


def _prefer_huge_pages(memory: mmap.mmap, start: int) -> None:
    """Where the system offers them, they make filling DRAM several times faster."""
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with contextlib.suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE, start - start % mmap.PAGESIZE)


class Issued(NamedTuple):
    """One instruction of a trace."""

    cycle: int
    core: int
    pc: int
    text: str
    symbol: str


class Chip:
    """Sixteen Epiphany-III cores and their shared DRAM. Use it from one thread at a time.

    `chaos` is a seed for delays, reordering and junk. `fast_link` doubles the eLink's clock, as later
    drivers do. With `timed_host`, the chip runs on during each `read` and `write` for as long as a board's
    host takes. `on_trap(chip, core, number)` is called when a TRAP halts a core.
    """

    def __init__(
        self,
        chaos: int | None = None,
        *,
        fast_link: bool = False,
        timed_host: bool = False,
        on_trap: Callable[["Chip", int, int], None] | None = None,
    ) -> None:
        from epysim.native.loader import engine

        memory = mmap.mmap(-1, ctypes.sizeof(Machine), access=mmap.ACCESS_COPY)
        self._machine = machine = Machine.from_buffer(memory)
        self._cores = list(machine.cores)
        self._serve = functools.partial(engine(), ctypes.addressof(machine))
        self._dram = memoryview(memory)[Machine.dram.offset :][:DRAM_SIZE]  # type: ignore[attr-defined]
        first_sram = Machine.cores.offset + CoreState.sram.offset  # type: ignore[attr-defined]
        self._srams = [
            memoryview(memory)[first_sram + n * ctypes.sizeof(CoreState) :][:SRAM_SIZE] for n in range(CORES)
        ]
        self._programs: list[Executable | None] = [None] * CORES
        self._timed_host = timed_host
        self._on_trap = on_trap
        self._host_cycles = 0.0
        link = machine.link
        link.write, link.burst_write, link.read, link.dma_read = (
            timing.FAST_LINK if fast_link else timing.SLOW_LINK
        )
        self._chaos = None if chaos is None else Chaos(operator.index(chaos))
        if self._chaos:
            machine.chaos = self._chaos.mesh_seed()
            _prefer_huge_pages(memory, Machine.dram.offset)  # type: ignore[attr-defined]
            self._chaos.fill(self._dram)
        self._serve(HostRequest.SET_UP, 0, 0, 0)
        for core in range(CORES):
            self._reset(core)

    @property
    def cycle(self) -> int:
        """The chip's time, in cycles since it was made."""
        return self._machine.cycle

    @property
    def host_cycles(self) -> int:
        """How long every `read` and `write` so far would have taken a board's host, in cycles."""
        return round(self._host_cycles)

    def load(
        self, program: str | os.PathLike[str] | bytes, cores: Iterable[int] = range(CORES)
    ) -> dict[str, int]:
        """Reset `cores` and load an ELF into them, as e-hal does. Return the address of each symbol."""
        group = [self._core(core).number for core in cores]
        loaded = read_program(program)
        blocks = {core: loaded.config_blocks(core, group, zeroed=not self._chaos) for core in group}
        while self._chaos and self._host_is_writing():
            self._store(*self._chaos.take())
        for core in group:
            self._reset(core)
            if not self._chaos:
                self._store(core_address(core), bytes(SRAM_SIZE))
            self._set(core, SpecialRegister.CONFIG, Config.CLOCK_GATING)
            self._set(core, SpecialRegister.IMASK, ALL_INTERRUPTS & ~(1 << Interrupt.SYNC))
            self._programs[core] = loaded
        for core in group:
            for address, data in loaded.segments + blocks[core]:
                self._store(core_address(core, address) if address < NODE_SIZE else address, data)
        return dict(loaded.symbols)

    def start(self, core: int) -> None:
        """Raise the interrupt that starts a core at address 0."""
        address = core_address(core, special_address(SpecialRegister.ILATST))
        data = struct.pack("<I", 1 << Interrupt.SYNC)
        if self._chaos:
            self._chaos.post(self.cycle, address, data, LONGEST_STAGGER_BITS)
        else:
            self.write(address, data)

    def read(self, address: int, size: int) -> bytes:
        """Read SRAM, DRAM or registers at a global address."""
        core, offset = self._locate(address, size)
        self._spend(size, timing.HOST_DRAM_READ if core is None else timing.HOST_SRAM_READ)
        if core is None:
            return self._dram[offset : offset + size].tobytes()
        if offset < SRAM_SIZE:
            return self._srams[core][offset : offset + size].tobytes()
        words = [
            self._serve(HostRequest.READ_REGISTER, core, at, 0) for at in range(offset, offset + size, 4)
        ]
        return struct.pack(f"<{len(words)}I", *words)

    def write(self, address: int, data: bytes) -> None:
        """Write SRAM, DRAM or registers at a global address."""
        if type(data) is not bytes:
            data = memoryview(data).tobytes()
        core, offset = self._locate(address, len(data))
        self._spend(len(data), timing.HOST_DRAM_WRITE if core is None else timing.HOST_SRAM_WRITE)
        if not self._chaos:
            self._store_at(core, offset, data)
        elif data:
            self._chaos.post(self.cycle, address, data)

    def run(self, cycles: int) -> bool:
        """Advance by at most `cycles`. Return False, sooner, once only the host can change anything."""
        end = self._end_of_run(cycles)
        while self._run_towards(end):
            if self._machine.cycle >= end:
                return True
        return False

    def trace(self, cycles: int, cores: Iterable[int] = range(CORES)) -> Iterator[Issued]:
        """Run as `run` does, yielding each instruction that `cores` issue."""
        mask = sum({1 << self._core(core).number for core in cores})
        machine = self._machine
        end = self._end_of_run(cycles)
        busy = True
        while busy and self.cycle < end:
            machine.lockstep, machine.traced_cores = True, mask
            fault = None
            try:
                busy = self._run_towards(end)
            except CoreFault as error:
                fault = error
            finally:
                issues = [(i.cycle, i.core, i.pc, i.word) for i in machine.trace[: machine.trace_count]]
                machine.lockstep, machine.trace_count = False, 0
            for cycle, core, pc, word in issues:
                yield Issued(cycle, core, pc, disassemble(word, pc), self._describe(core, pc))
            if fault:
                raise fault

    def step(self, core: int) -> list[Issued]:
        """Run the chip through the next cycle in which `core` issues, and return its one or two instructions.

        The list is empty if the core is asleep or halted.
        """
        while (
            self.state(core) == "running"
            or self._machine.turns[core] <= self.cycle
            or self._host_is_writing()
        ):
            if issued := list(self.trace(1, [core])):
                return issued
        return []

    def state(self, core: int) -> str:
        """One of "running", "idle" (also before it is started) and "halted"."""
        if self._core(core).halted:
            return "halted"
        return (
            "running" if self._core(core).context.special[SpecialRegister.STATUS] & Status.ACTIVE else "idle"
        )

    def registers(self, core: int) -> dict[str, int]:
        """The values of r0 to r63 and of the special registers, by name in lower case."""
        values = {f"r{n}": value for n, value in enumerate(self._core(core).context.regs[:64])}
        for special in SpecialRegister:
            if special not in _WRITE_ONLY:
                values[special.name.lower()] = self._serve(
                    HostRequest.READ_REGISTER, core, special_address(special), 0
                )
        return values

    def counters(self, core: int) -> dict[str, int]:
        """What a core has done since the chip was made. `lowest_sp` counts from its last load."""
        state = self._core(core)
        counts = list(state.context.counts)
        if not state.context.special[SpecialRegister.STATUS] & Status.ACTIVE:
            counts[Count.IDLE_CYCLES] += self.cycle - state.asleep_since
        return {
            "instructions": sum(
                counts[counter] for counter in Count if counter.name.endswith("INSTRUCTIONS")
            ),
            **{counter.name.lower(): counts[counter] for counter in Count},
            "lowest_sp": state.context.lowest_sp % NEVER,
        }

    def probe(self, core: int, layout: InterpreterLayout) -> Probe:
        """A profiler for a core that runs an interpreter. It is for epy, and may change."""
        return Probe(self._core(core), layout)

    def message_log(self, group: Sequence[int], parcel_size: ParcelSize) -> MessageLog:
        """That of a group of cores whose probes have just been started. It too is for epy."""
        states = {core: self._core(core).probe.contents for core in group}
        bits = sum(1 << core for core in group)
        return MessageLog(states, lambda: self._serve(HostRequest.FOLLOW_MESSAGES, 0, bits, 0), parcel_size)

    def _core(self, core: int) -> CoreState:
        core_address(core)
        return self._cores[core]

    def _describe(self, core: int, address: int) -> str:
        program = self._programs[core]
        return program.describe(address) if program else ""

    def _reset(self, core: int) -> None:
        self._serve(HostRequest.RESET_CORE, core, 0, 0)
        self._cores[core].context.regs[:64] = [
            self._chaos.junk_word() if self._chaos else 0 for _ in range(64)
        ]
        if self._chaos:
            self._chaos.fill(self._srams[core])
            self._serve(_SRAM_WRITTEN, core, 0, SRAM_SIZE)

    def _set(self, core: int, special: int, value: int) -> None:
        self._cores[core].context.special[special] = value

    def _locate(self, address: int, size: int) -> tuple[int | None, int]:
        """The core that holds a range, or None for DRAM, and the offset within it."""
        core, offset = _CORE_AT.get(address >> 20), address % NODE_SIZE
        if size >= 0:
            if core is None:
                if DRAM_BASE <= address <= DRAM_BASE + DRAM_SIZE - size:
                    return None, address - DRAM_BASE
            elif offset + size <= SRAM_SIZE or (
                size % 4 == 0 and _REGISTER_OFFSETS.issuperset(range(offset, offset + size, 4))
            ):
                return core, offset
        raise ValueError(
            f"{size} bytes at {address:#x} are not within one core's SRAM, DRAM or whole registers"
        )

    def _spend(self, size: int, mebibytes_per_second: float) -> None:
        cycles = size * (timing.CLOCK_HZ / 2**20) / mebibytes_per_second
        self._host_cycles += cycles
        if self._timed_host:
            end = self.cycle + round(cycles)
            self.run(round(cycles))
            self._machine.cycle = end

    def _store(self, address: int, data: bytes) -> None:
        self._store_at(*self._locate(address, len(data)), data)

    def _store_at(self, core: int | None, offset: int, data: bytes) -> None:
        end = offset + len(data)
        if core is None:
            self._dram[offset:end] = data
        elif offset < SRAM_SIZE:
            self._srams[core][offset:end] = data
            self._serve(_SRAM_WRITTEN, core, offset, end)
        else:
            for at in range(0, len(data), 4):
                self._serve(_WRITE_REGISTER, core, offset + at, int.from_bytes(data[at : at + 4], "little"))

    def _end_of_run(self, cycles: int) -> int:
        if operator.index(cycles) < 0:
            raise ValueError(f"cannot run for {cycles} cycles")
        end = self._machine.cycle + min(int(cycles), _LONGEST_RUN)
        if end > NEVER // 2:
            raise OverflowError("the chip's clock has run out: make a new Chip")
        return end

    def _host_is_writing(self) -> bool:
        return self._chaos is not None and self._chaos.next_due() is not None

    def _run_towards(self, end: int) -> bool:
        """Run some or all of the way to cycle `end`. Return whether more is to happen."""
        machine = self._machine
        if machine.needs_host:
            self._attend_to_cores()
        if self._chaos:
            while (due := self._chaos.next_due()) is not None and due <= machine.cycle:
                self._store(*self._chaos.take())
            if due is not None:
                end = min(end, due)
        busy = bool(self._serve(_RUN, 0, end, 0))
        if machine.needs_host:
            self._attend_to_cores()
            return True if self._host_is_writing() else bool(self._serve(_RUN, 0, machine.cycle, 0))
        if not busy and self._host_is_writing():
            machine.cycle, busy = end, True
        return busy

    def _attend_to_cores(self) -> None:
        """Report traps, and raise the first fault. Any other fault is raised by the next run."""
        self._machine.needs_host = False
        try:
            for state in self._cores:
                if state.trap_is_new and not state.link_count:
                    state.trap_is_new = False
                    if self._on_trap:
                        self._on_trap(self, state.number, state.trap)
                if state.fault:
                    raise self._take_fault(state)
        except BaseException:
            self._machine.needs_host = True
            raise

    def _take_fault(self, state: CoreState) -> CoreFault:
        cause = _FAULT_MESSAGES[FaultKind(state.fault)].format(state.fault_address)
        state.fault = FaultKind.NONE
        symbol = self._describe(state.number, state.fault_pc)
        place = f"{state.fault_pc:#x} <{symbol}>" if symbol else f"{state.fault_pc:#x}"
        message = f"core {state.number} at {place}: {cause}"
        return CoreFault(message, state.number, state.fault_pc, state.fault_address)
