"""Bytecode, with everything but the addresses, which the linker gives it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from epy.compiler.descriptions import Description
from epy.compiler.ir import Label, Place, Request
from epy.compiler.types import NOTHING, Type
from epy.machine.opcodes import Opcode
from epy.machine.values import Tag


@dataclass(frozen=True)
class Slot:
    index: int


@dataclass(frozen=True)
class Literal:
    """A slot that the program brings its value for."""

    bits: int
    tag: Tag


# A str names a firmware routine.
Field = Slot | Literal | Label | int | str


@dataclass(eq=False)
class Frame:
    """One compiled copy of a function, as tracebacks and listings show it."""

    name: str
    hidden: bool
    signature: str
    link: Slot  # holds the address that it returns to
    names: dict[Slot, str]


@dataclass(eq=False)
class Instruction:
    opcode: Opcode
    fields: list[Field]
    place: Place
    frame: Frame
    subject: str = ""  # for the messages of its faults
    request: Request | None = None
    saved: int = 0  # of a recursive call: the values that it has pushed, the caller's link first
    changes: Type = NOTHING  # the container that it stores into


@dataclass(frozen=True)
class Footprint:
    written_arguments: frozenset[str] = frozenset()
    # It prints, draws random numbers, or changes what a later call in the same launch could see.
    leaves_traces: bool = True
    allocates: bool = True  # more than views and displays


@dataclass
class Program:
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[Label, int] = field(default_factory=dict)
    slots: int = 0
    inputs: int = 0  # values that the host sends with each launch
    shared_names: dict[Slot, str] = field(default_factory=dict)
    shared_types: dict[int, Type] = field(default_factory=dict)  # all that each of those slots may hold
    known: dict[int, dict[int, Type]] = field(default_factory=dict)  # what slots hold at a label's position
    reference_slots: int = 0  # a bit for each that may ever hold a reference
    # The origins whose arrays share no items with those of another.
    own_arrays: frozenset[object] = frozenset()
    residents_after: dict[str, Description] = field(default_factory=dict)  # however the launch ends
    residents_after_success: dict[str, Description] = field(default_factory=dict)
    warnings: list[tuple[str, Place]] = field(default_factory=list)
    footprint: Footprint = Footprint()

    def types_at(self, position: int) -> dict[int, Type]:
        return self.shared_types | self.known.get(position, {})

    def target_of(self, step: Instruction) -> int | None:
        """The position that it may jump to, or calls."""
        return self.labels[first] if isinstance(first := step.fields[0], Label) else None

    def loops(self) -> list[range]:
        """The positions of each, outermost first."""
        ends = {}
        for position, step in enumerate(self.instructions):
            target = self.target_of(step)
            if target is not None and target <= position and step.opcode.name != "call":
                ends[target] = position + 1
        return [range(start, end) for start, end in sorted(ends.items())]


@dataclass(frozen=True)
class Layout:
    """Where the linker has put a program, which its machine code needs to know."""

    slots: int
    spare: int  # the words below this offset from them are the machine code's own
    instructions: Sequence[int]  # and their end
    routines: Mapping[str, int]
    words: Mapping[str, int]  # the heap's record, and what core_id, core_count and physical_core_id read
