"""Lays a program out at the top of a core's memory: slots, literals, bytecode, then the routines it needs."""

import bisect
import functools
import struct
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field

from epy.compiler.bytecode.program import Bytecode, Field, Instruction, Label, Literal, Slot
from epy.firmware import Firmware, Routine
from epy.firmware.paging import paged, size_of
from epy.firmware.pairing import paired
from epy.machine.protocol import CORE_BYTES, HEAP_END, PAGE_BYTES, PAGES_BYTES, PROGRAM_RESERVE
from epy.machine.record import round_up
from epy.machine.values import BLOCK, VALUE

_WORD, _BRANCH, _LOW = 3, 8, 10  # R_EPIPHANY_32, R_EPIPHANY_SIMM24, R_EPIPHANY_LOW
_ROOM_FOR_DATA = 4096


@dataclass(eq=False)
class Linked:
    program: Bytecode
    slots: int  # the address of the first
    code: int  # where `data` goes
    page_frame: int  # where a page goes, which is the end of the bytecode that is always in the core
    addresses: list[int]  # of the instructions, with their pages in the upper half, and of their end
    routines: list[Routine]
    inputs_bytes: int  # of the block that brings its inputs
    pairs: dict[int, str]  # the handlers that do the next instruction too, by position
    data: bytes = b""
    # Under `@epy.jit`, if it holds arrays on the chip: where the routines start that only the first core needs.
    leaders_code: int | None = None
    pages: bytes = b""  # the bytecode that stays in DRAM
    places: dict[Routine, int] = field(default_factory=dict)
    machine_code: dict[int, Instruction] = field(default_factory=dict)  # what each address stands for
    # Its start, that of its upper tier, and its end. Its bytes end `data`, though they lie below the slots.
    machine_code_span: tuple[int, int, int] = (0, 0, 0)
    reaches_spilled_data: bool = False  # in machine code
    bytecode_for_dram: list[int] = field(
        default_factory=list
    )  # the positions of loops that have none for that
    called_at: dict[int, set[str]] = field(default_factory=dict)  # by the machine code for each position
    # What to show at each position of the bytecode.
    machine_listing: Callable[[], dict[int, list[str]]] = dict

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

    def is_worth_reloading(self, machine_code: int) -> bool:
        """If a core's machine code starts there. Fragments of loops gain too little."""
        start, upper_tier, _ = self.machine_code_span
        return machine_code != start and (machine_code != upper_tier or self.reaches_spilled_data)

    def handler_at(self, position: int) -> str:
        return self.pairs.get(position) or self.program.instructions[position].opcode.handler

    def address_of(self, slot: Slot) -> int:
        return self.slots + VALUE.size * slot.index

    def instruction_before(self, pc: int) -> Instruction | None:
        """The one that a core is running when its pc has this value."""
        pc = pc if pc & 0xFFFF > self.page_frame else pc & 0xFFFF
        if not self.addresses[0] < pc <= self.addresses[-1]:
            return None
        return self.program.instructions[bisect.bisect_left(self.addresses, pc) - 1]


def needed(firmware: Firmware, names: Iterable[str]) -> list[Routine]:
    routines = list(dict.fromkeys(firmware.routines[name] for name in names))
    for routine in routines:
        routines += dict.fromkeys(
            r.target for r in routine.references if r.target and r.target not in routines
        )
    return routines


def relocated(routine: Routine, places: dict[Routine, int]) -> bytes:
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


def names_in(steps: Iterable[Instruction]) -> list[str]:
    """Of the routines that they call."""
    return [
        field for step in steps for field in (step.opcode.handler, *step.fields) if isinstance(field, str)
    ]


def link(
    program: Bytecode, firmware: Firmware, in_dram: bool | None = False, lowest: Container[Routine] = ()
) -> Linked:
    """With `in_dram` the bytecode stays in DRAM. With None, what would crowd out the data does.

    The routines that are `lowest` lie below the others.
    """
    room = CORE_BYTES - firmware.addresses["heap_start"]
    linked = _laid_out(program, firmware, [0] * len(program.instructions), {})
    if in_dram or (in_dram is None and linked.size > room - _ROOM_FOR_DATA):
        bytecode = linked.page_frame - linked.addresses[0]
        kept = 0 if in_dram else room - _ROOM_FOR_DATA - 2 * PAGE_BYTES - (linked.size - bytecode)
        program, pages = paged(program, kept)
        linked = _laid_out(program, firmware, pages, {})
    elif pairs := paired(program, firmware, PROGRAM_RESERVE - linked.size):  # so they take nothing from data
        linked = _laid_out(program, firmware, [0] * len(program.instructions), pairs)
    place = program.instructions[0].place
    if linked.slots < firmware.addresses["heap_start"]:
        raise place.error(
            f"this kernel needs {CORE_BYTES - linked.slots:,} bytes for its code and variables, and a core has "
            f"{room:,}; split it into smaller kernels"
        )
    linked.routines.sort(key=lambda routine: routine not in lowest)
    _encode(linked, firmware)
    if len(linked.pages) > PAGES_BYTES:
        raise place.error(
            f"this program has more than the {PAGES_BYTES:,} bytes of bytecode that DRAM holds for one"
        )
    return linked


def _literals(program: Bytecode) -> list[Literal]:
    return list(
        dict.fromkeys(f for step in program.instructions for f in step.fields if isinstance(f, Literal))
    )


def _laid_out(program: Bytecode, firmware: Firmware, pages: list[int], pairs: dict[int, str]) -> Linked:
    steps = program.instructions
    routines = needed(firmware, [*names_in(steps), *pairs.values()])
    page_frame = (
        CORE_BYTES - sum(round_up(len(routine.data)) for routine in routines) - PAGE_BYTES * bool(pages[-1])
    )
    address = page_frame - sum(size_of(step) for step, page in zip(steps, pages, strict=True) if not page)
    code = address - VALUE.size * len(_literals(program))
    addresses = []
    for step, page, previous in zip(steps, pages, [0, *pages], strict=False):
        addresses.append(address if page == previous else page << 16 | page_frame)
        address = addresses[-1] + size_of(step)
    inputs_bytes = BLOCK.size + VALUE.size * program.inputs
    return Linked(
        program,
        code - VALUE.size * program.slots,
        code,
        page_frame,
        [*addresses, address],
        routines,
        inputs_bytes,
        pairs,
    )


def _encode(linked: Linked, firmware: Firmware) -> None:
    literals = {literal: linked.code + VALUE.size * n for n, literal in enumerate(_literals(linked.program))}
    places, top = linked.places, CORE_BYTES
    for routine in reversed(linked.routines):
        places[routine] = top = top - round_up(len(routine.data))

    def resolved(field: Field) -> int:
        if isinstance(field, Slot):
            return linked.address_of(field)
        if isinstance(field, Literal):
            return literals[field]
        if isinstance(field, Label):
            return linked.addresses[linked.program.labels[field]] & 0xFFFF
        return places[firmware.routines[field]] if isinstance(field, str) else field

    pages = [bytearray() for _ in range((linked.addresses[-1] >> 16) + 1)]
    for position, step in enumerate(linked.program.instructions):
        fields = [resolved(field) for field in (linked.handler_at(position), *step.fields)]
        pages[linked.addresses[position] >> 16] += struct.pack(f"<{len(fields)}H", *fields).ljust(
            size_of(step), b"\0"
        )
    parts = [
        *(VALUE.pack(literal.bits, literal.tag) for literal in literals),
        bytes(pages[0]),
        bytes(top - linked.page_frame),
    ]
    linked.data = b"".join([*parts, *(relocated(routine, places) for routine in linked.routines)])
    linked.pages = b"".join(page.ljust(PAGE_BYTES, b"\0") for page in pages[1:])
