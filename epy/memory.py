"""A report on one core's memory."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Memory:
    """Sizes are in bytes of the core's own 32 KB."""

    core: int
    free: int  # one list or array whose items take this much will fit
    used: int  # by resident variables
    variables: dict[str, int]  # what two of them share counts towards both
