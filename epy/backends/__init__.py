"""The few operations that the runtime needs of a chip. Addresses are global, as the cores see them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Protocol

from epy.errors import ChipFailure


class Disconnected(ChipFailure):
    """The chip is out of reach. Another `reset` tries to reach it anew."""


class Backend(Protocol):
    """Only one thread uses a back end. Any method raises ChipFailure if the chip is beyond use.

    On a board each call that returns data costs a round trip, and the other calls travel with it.
    """

    kind: str  # "board", "sim" or "chaos"

    def reset(self, firmware: bytes) -> None:
        """Stops every core, and loads the firmware without starting it."""

    def start(self) -> None: ...

    def write(self, address: int, data: bytes) -> None:
        """Writes to one core, or to DRAM, land in order. Address and size are multiples of 4."""

    def read(self, address: int, size: int) -> bytes: ...

    def read_each(self, addresses: Sequence[int], size: int) -> list[bytes]: ...

    def wait(
        self, numbers: Mapping[int, int], groups: Iterable[Collection[int]], give_up: Callable[[], bool]
    ) -> dict[int, bytes]:
        """The replies, each with its image, of the cores whose flags have reached their `numbers`.

        Returns after a short while in any case. Until then it may hold back a DONE for the rest of its group.
        """

    def cycle(self) -> int:
        """How long the chip has been waited for. It may be an estimate."""

    def untimed_cycles(self, written: int, read: int) -> float:
        """What a board's host takes to write and to read so many bytes of DRAM, if profiles do not see that time."""

    def close(self) -> None: ...
