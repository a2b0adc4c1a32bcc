"""The choices that decide how a kernel is compiled."""

from dataclasses import dataclass
from typing import Literal

Overflow = Literal["raise", "wrap"]


@dataclass(frozen=True)
class Options:
    """Most are options of `@offload`, by the same names. Pickled kernels store them by these."""

    overflow: Overflow = "raise"
    spill: bool = False
    native: bool = True
    fastmath: bool = False
    keep_dtypes: bool = False
    spread: bool = False  # it is under `@epy.jit`
    alone: str = ""  # why one core runs all of it nevertheless

    def __post_init__(self) -> None:
        if self.overflow not in ("raise", "wrap"):
            raise ValueError(f"overflow must be 'raise' or 'wrap', not {self.overflow!r}")
        for option in ("spill", "native", "fastmath", "keep_dtypes"):
            if (value := getattr(self, option)) not in (True, False):
                raise ValueError(f"{option} must be True or False, not {value!r}")
