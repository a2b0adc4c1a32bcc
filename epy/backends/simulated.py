"""The simulated chip."""

import struct
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import epysim
from epysim import timing
from epysim.engine.probe_state import MEETING_BEGINS, MEETING_ENDS
from epysim.messages import Hop, MessageLog, Span
from epysim.probe import FieldRole, InterpreterLayout, Labels, Picture, Probe, Window

from epy.errors import ChipFailure
from epy.machine.protocol import CLOCK_HZ, CORES, FLAGS, MAX_IMAGE_BYTES, OUTBOX_BYTES, OUTBOXES, REPLY

__all__ = [
    "MEETING_BEGINS",
    "MEETING_ENDS",
    "FieldRole",
    "Hop",
    "InterpreterLayout",
    "Labels",
    "MessageLog",
    "Picture",
    "Probe",
    "SimulatedChip",
    "Span",
    "Window",
]

# The host looks at the flags this often, in simulated time, so its own speed never changes a run.
POLL_CYCLES = 20_000
POLLS_PER_WAIT = 10

_FLAGS = struct.Struct(f"<{CORES}I")
_FIRST_READ = REPLY.size + 40  # enough for a scalar result too


class SimulatedChip:
    def __init__(self, chaos: int | None) -> None:
        self._chaos = chaos
        self.kind = "sim" if chaos is None else "chaos"

    def reset(self, firmware: bytes) -> None:
        self.chip = epysim.Chip(chaos=self._chaos)
        self.chip.load(firmware)
        self._probes: dict[int, Probe] = {}

    def start(self) -> None:
        for core in range(CORES):
            self.chip.start(core)

    def write(self, address: int, data: bytes) -> None:
        if (address | len(data)) & 3:
            raise ValueError(
                f"a board could not write {len(data)} bytes at {address:#x}: they are not whole words"
            )
        self.chip.write(address, data)

    def read(self, address: int, size: int) -> bytes:
        return self.chip.read(address, size)

    def read_each(self, addresses: Sequence[int], size: int) -> list[bytes]:
        return [self.chip.read(address, size) for address in addresses]

    def wait(
        self, numbers: Mapping[int, int], groups: Iterable[Collection[int]], give_up: Callable[[], bool]
    ) -> dict[int, bytes]:
        for _ in range(POLLS_PER_WAIT):
            try:
                is_busy = self.chip.run(POLL_CYCLES)
            except epysim.CoreFault as fault:
                error = ChipFailure(f"the firmware crashed: {fault}; please report this bug in epy")
                error.core = fault.core
                raise error from None
            flags = _FLAGS.unpack(self.chip.read(FLAGS, _FLAGS.size))
            replies = {core: self._reply(core) for core, number in numbers.items() if flags[core] == number}
            if replies or give_up():
                break
            if not is_busy:
                raise ChipFailure("a core has stopped without answering the host")
        return replies

    def _reply(self, core: int) -> bytes:
        outbox = OUTBOXES + core * OUTBOX_BYTES
        data = self.chip.read(outbox, _FIRST_READ)
        size = REPLY.size + min(REPLY.unpack_from(data)[1], MAX_IMAGE_BYTES)
        return data[:size] if size <= _FIRST_READ else self.chip.read(outbox, size)

    def cycle(self) -> int:
        return self.chip.cycle

    def untimed_cycles(self, written: int, read: int) -> float:
        return (written / timing.HOST_DRAM_WRITE + read / timing.HOST_DRAM_READ) * CLOCK_HZ / 2**20

    def probe(self, core: int, layout: InterpreterLayout) -> Probe:
        if core not in self._probes:
            self._probes[core] = self.chip.probe(core, layout)
        return self._probes[core]

    def close(self) -> None:
        self._probes = {}
        vars(self).pop("chip", None)
