"""Lays a program out at the top of a core's memory: slots, literals, bytecode, then the routines it needs."""

import bisect
import functools
import struct
from collections.abc import Iterable
from dataclasses import dataclass

from epy.compiler.ir import Label
from epy.compiler.program import Field, Instruction, Literal, Program, Slot
from epy.firmware import Firmware, Routine
from epy.machine.protocol import CORE_BYTES, HEAP_END, PROGRAM_RESERVE
from epy.machine.record import round_up
from epy.machine.values import BLOCK, VALUE

_WORD, _BRANCH, _LOW = 3, 8, 10  # R_EPIPHANY_32, R_EPIPHANY_SIMM24, R_EPIPHANY_LOW


@dataclass(eq=False)
class Linked:
    program: Program
    slots: int  # the address of the first
    code: int  # where `data` goes
    data: bytes
    addresses: list[int]  # of the instructions, and of their end
    routines: list[Routine]
    inputs_bytes: int  # of the block that brings its inputs

    @property
    def beyond_reserve(self) -> int:
        """What it takes from the memory that is free for data."""
        return max(self.size - PROGRAM_RESERVE, 0)

    @functools.cached_property
    def limits(self) -> tuple[int, int]:
        heap_end = HEAP_END - self.beyond_reserve
        return heap_end, heap_end + self.inputs_bytes

    @property
    def size(self) -> int:
        return CORE_BYTES - self.slots + self.inputs_bytes

    def address_of(self, slot: Slot) -> int:
        return self.slots + VALUE.size * slot.index

    def instruction_before(self, pc: int) -> Instruction | None:
        """The one that a core is running when its pc has this value."""
        if not self.addresses[0] < pc <= self.addresses[-1]:
            return None
        return self.program.instructions[bisect.bisect_left(self.addresses, pc) - 1]


def _needed(firmware: Firmware, names: Iterable[str]) -> list[Routine]:
    routines = list(dict.fromkeys(firmware.routines[name] for name in names))
    for routine in routines:
        routines += dict.fromkeys(
            r.target for r in routine.references if r.target and r.target not in routines
        )
    return routines


def _relocated(routine: Routine, places: dict[Routine, int]) -> bytes:
    data = bytearray(routine.data.ljust(round_up(len(routine.data)), b"\0"))
    for reference in routine.references:
        target = reference.addend + (places[reference.target] if reference.target else 0)
        (word,) = struct.unpack_from("<I", data, reference.offset)
        word = {
            _WORD: target,
            _BRANCH: word & 0xFF | (target - places[routine] - reference.offset) << 7,
            _LOW: word & ~0x0FF01FE0 | (target & 0xFF00) << 12 | (target & 0xFF) << 5,
        }[reference.kind]
        struct.pack_into("<I", data, reference.offset, word & 0xFFFFFFFF)
    return bytes(data)


def link(program: Program, firmware: Firmware) -> Linked:
    rows: list[list[Field]] = [[step.opcode.handler, *step.fields] for step in program.instructions]
    routines = _needed(firmware, (field for row in rows for field in row if isinstance(field, str)))
    literals = list(dict.fromkeys(field for row in rows for field in row if isinstance(field, Literal)))
    sizes = [round_up(2 * len(row)) for row in rows]
    code = CORE_BYTES - sum(round_up(len(r.data)) for r in routines) - sum(sizes) - VALUE.size * len(literals)
    slots = code - VALUE.size * program.slots
    if slots < firmware.addresses["heap_start"]:
        raise program.instructions[0].place.error(
            f"this kernel needs {CORE_BYTES - slots:,} bytes for its code and variables, and a core has "
            f"{CORE_BYTES - firmware.addresses['heap_start']:,}; split it into smaller kernels"
        )
    literal_addresses = {literal: code + VALUE.size * index for index, literal in enumerate(literals)}
    addresses = [code + VALUE.size * len(literals)]
    for size in sizes:
        addresses.append(addresses[-1] + size)
    places, top = {}, addresses[-1]
    for routine in routines:
        places[routine], top = top, top + round_up(len(routine.data))
    linked = Linked(program, slots, code, b"", addresses, routines, BLOCK.size + VALUE.size * program.inputs)

    def resolved(field: Field) -> int:
        if isinstance(field, Slot):
            return linked.address_of(field)
        if isinstance(field, Literal):
            return literal_addresses[field]
        if isinstance(field, Label):
            return addresses[program.labels[field]]
        return places[firmware.routines[field]] if isinstance(field, str) else field

    parts = [VALUE.pack(literal.bits, literal.tag) for literal in literals]
    parts += [
        struct.pack(f"<{len(row)}H", *map(resolved, row)).ljust(size, b"\0")
        for row, size in zip(rows, sizes, strict=True)
    ]
    linked.data = b"".join(parts + [_relocated(routine, places) for routine in routines])
    return linked
