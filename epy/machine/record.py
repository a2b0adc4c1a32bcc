"""Binary records that Python and C both read."""

import struct
from dataclasses import dataclass

C_TYPES = {"B": "uint8_t", "H": "uint16_t", "I": "uint32_t", "Q": "uint64_t"}


@dataclass(frozen=True)
class Field:
    name: str
    code: str  # a key of C_TYPES
    meaning: str
    count: int = 1


class Record:
    """A little-endian struct with no hidden padding, in whole double words as the chip's ABI wants."""

    def __init__(self, name: str, *fields: Field) -> None:
        self.name = name
        self.fields = fields
        self.offsets: dict[str, int] = {}
        self.size = 0
        for field in fields:
            self.offsets[field.name] = self.size
            self.size += struct.calcsize(field.code) * field.count
        layout = struct.Struct("<" + "".join(f"{field.count}{field.code}" for field in fields))
        self.pack = layout.pack
        self.unpack_from = layout.unpack_from


def round_up(size: int) -> int:
    """To whole double words, the unit of the heap and of every transfer."""
    return (size + 7) & ~7
