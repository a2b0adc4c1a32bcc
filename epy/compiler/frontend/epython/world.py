"""The cores that a program sees, and what it asks of the host to reach those beyond its chip."""

from dataclasses import dataclass
from enum import IntEnum

from epy.machine.protocol import CORES


class Relay(IntEnum):
    POST = 1
    TAKE = 2
    HAS_POST = 3
    IS_TAKEN = 4
    AWAIT_TAKEN = 5
    SYNC = 6
    INPUT = 7


@dataclass(frozen=True)
class World:
    """Device cores have the chip's numbers. The host's ids follow theirs: virtual cores, or the script itself."""

    device_cores: tuple[int, ...] = tuple(range(CORES))
    virtual_cores: int = 0
    has_script: bool = False
    is_virtual: bool = False  # whether this is how the virtual cores see it

    @property
    def host_ids(self) -> range:
        return range(len(self.device_cores), len(self.device_cores) + self.virtual_cores + self.has_script)

    @property
    def ids(self) -> list[int]:
        return [*self.device_cores, *self.host_ids]

    @property
    def chip_cores(self) -> tuple[int, ...]:
        """Those of this program's own chip."""
        return tuple(range(self.virtual_cores)) if self.is_virtual else self.device_cores

    @property
    def first_id(self) -> int:
        """The id that this chip's core 0 has."""
        return self.host_ids.start if self.is_virtual else 0

    @property
    def has_relays(self) -> bool:
        return len(self.ids) > len(self.chip_cores)

    def label(self, id_: int) -> str:
        return f"host {id_ - self.host_ids.start}" if id_ in self.host_ids else f"device {id_}"
