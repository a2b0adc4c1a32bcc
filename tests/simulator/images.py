"""ELF files made by hand, for tests that must run without the cross-compiler."""

import struct

EPIPHANY = 0x1223
NOP, IDLE, BRANCH_TO_SELF, JUMP_TO_R1 = 0x01A2, 0x01B2, 0x00E0, 0x0542


def mov(register, value):
    """MOV of an 8-bit constant to one of r0-r7."""
    return register << 13 | value << 5 | 0x03


def increment(register):
    return register << 13 | register << 10 | 0x93


def trap(number):
    return number << 10 | 0x3E2


def code(*halfwords):
    return struct.pack(f"<{len(halfwords)}H", *halfwords)


def elf(segments, machine=EPIPHANY, kind=2):
    """An executable with the given bytes at each address."""
    header = struct.pack(
        "<16s2H5I6H", b"\x7fELF\1\1\1", kind, machine, 1, 0, 52, 0, 0, 52, 32, len(segments), 40, 0, 0
    )
    offset = len(header) + 32 * len(segments)
    for address, data in segments.items():
        header += struct.pack("<8I", 1, offset, address, address, len(data), len(data), 7, 1)
        offset += len(data)
    return header + b"".join(segments.values())
