"""Sets of small numbers as the bits of an int."""

from collections.abc import Iterator


def members(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1
