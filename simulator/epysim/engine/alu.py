"""Integer arithmetic. Each function that sets flags takes STATUS and returns its new value."""

from epysim.engine.state import WORD
from epysim.memory_map import Status

INTEGER_FLAGS = Status.AZ | Status.AN | Status.AC | Status.AV


def logic_flags(status: int, result: int) -> int:
    zero = Status.AZ if result & WORD == 0 else 0
    return status & ~INTEGER_FLAGS | zero | (result >> 31 & 1) * Status.AN


def sum_flags(status: int, a: int, b: int, total: int) -> int:
    """The flags for `total`, the 33-bit sum of `a`, `b` and perhaps a carry."""
    overflow = ((a ^ total) & (b ^ total)) >> 31 & 1
    return logic_flags(status, total) | (total >> 32) * Status.AC | overflow * (Status.AV | Status.AVS)


def signed(value: int) -> int:
    return (value ^ 0x80000000) - 0x80000000


def reverse_bits(value: int) -> int:
    value = (value >> 1 & 0x55555555) | (value & 0x55555555) << 1
    value = (value >> 2 & 0x33333333) | (value & 0x33333333) << 2
    value = (value >> 4 & 0x0F0F0F0F) | (value & 0x0F0F0F0F) << 4
    value = (value >> 8 & 0x00FF00FF) | (value & 0x00FF00FF) << 8
    return value >> 16 | (value & 0xFFFF) << 16
