"""The choices that decide how a kernel is compiled."""

from dataclasses import dataclass
from typing import Literal

Overflow = Literal["raise", "wrap"]


def checked_bits(bits: int) -> int:
    if type(bits) is not int or bits not in (32, 64):
        raise ValueError(f"bits must be 32 or 64, not {bits!r}")
    return bits


@dataclass(frozen=True)
class Options:
    """Most are options of `@offload`, by the same names. Pickled kernels store them by these."""

    overflow: Overflow = "raise"
    spill: bool = False
    native: bool = True
    fastmath: bool = False
    keep_dtypes: bool = False
    bits: int = 32
    spread: bool = False  # it is under `@epy.jit`
    alone: str = ""  # why one core runs all of it nevertheless

    def __post_init__(self) -> None:
        if self.overflow not in ("raise", "wrap"):
            raise ValueError(f"overflow must be 'raise' or 'wrap', not {self.overflow!r}")
        checked_bits(self.bits)
        for option in ("spill", "native", "fastmath", "keep_dtypes"):
            if (value := getattr(self, option)) not in (True, False):
                raise ValueError(f"{option} must be True or False, not {value!r}")
