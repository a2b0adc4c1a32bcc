"""The few operations that the runtime needs of a chip. Addresses are global, as the cores see them."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol


class Backend(Protocol):
    """Only one thread uses a back end. Any method raises ChipFailure if the chip is beyond use."""

    def reset(self, firmware: Path) -> None:
        """Stops every core, and loads the firmware without starting it."""

    def start(self) -> None: ...

    def write(self, address: int, data: bytes) -> None:
        """Writes to one core, or to DRAM, land in order. Address and size are multiples of 4."""

    def read(self, address: int, size: int) -> bytes: ...

    def wait(self, address: int, seen: bytes, give_up: Callable[[], bool]) -> bytes:
        """Returns what is at `address` once it differs from `seen`, or after a short while in any case."""

    def cycle(self) -> int:
        """The chip's clock, which may be an estimate."""

    def close(self) -> None: ...
