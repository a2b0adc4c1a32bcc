"""The simulated chip."""

from collections.abc import Callable
from pathlib import Path

import epysim

from epy.errors import ChipFailure
from epy.machine.protocol import CORES

# The host looks at the flags this often, in simulated time, so its own speed never changes a run.
POLL_CYCLES = 20_000
POLLS_PER_WAIT = 10


class SimulatedChip:
    def __init__(self, chaos: int | None) -> None:
        self._chaos = chaos

    def reset(self, firmware: Path) -> None:
        self.chip = epysim.Chip(chaos=self._chaos)
        self.chip.load(firmware)

    def start(self) -> None:
        for core in range(CORES):
            self.chip.start(core)

    def write(self, address: int, data: bytes) -> None:
        self.chip.write(address, data)

    def read(self, address: int, size: int) -> bytes:
        return self.chip.read(address, size)

    def wait(self, address: int, seen: bytes, give_up: Callable[[], bool]) -> bytes:
        for _ in range(POLLS_PER_WAIT):
            try:
                is_busy = self.chip.run(POLL_CYCLES)
            except epysim.CoreFault as fault:
                error = ChipFailure(f"the firmware crashed: {fault}; please report this bug in epy")
                error.core = fault.core
                raise error from None
            now = self.chip.read(address, len(seen))
            if now != seen or give_up():
                break
            if not is_busy:
                raise ChipFailure("a core has stopped without answering the host")
        return now

    def cycle(self) -> int:
        return self.chip.cycle

    def close(self) -> None:
        vars(self).pop("chip", None)
