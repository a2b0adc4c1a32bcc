"""Bytecode, with everything but the addresses, which the linker gives it.

It carries what the passes have proved, for the code generator: its loops, the types of the slots where paths
meet, the containers that each instruction changes, and the arrays that cannot overlap.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from epy.compiler.ir import Catch
from epy.compiler.place import Place
from epy.compiler.request import STEPPING, Request
from epy.compiler.summary import Summary
from epy.compiler.types import NOTHING, Type
from epy.machine.opcodes import Effect, Opcode
from epy.machine.values import Tag


@dataclass(frozen=True)
class Slot:
    index: int


@dataclass(frozen=True)
class Literal:
    """A slot that the program brings its value for."""

    bits: int
    tag: Tag


class Label:
    """The position of an instruction."""


# A str names a firmware routine.
Field = Slot | Literal | Label | int | str


@dataclass(eq=False)
class Frame:
    """One specialisation of a function, as tracebacks and listings show it."""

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
    objects: str = (
        ""  # likewise: the classes that an operand with the tag OBJECT may have, if any is a record's
    )
    request: Request | None = None
    handler: Label | None = None  # where its faults go, or those of what it calls
    catch: Catch | None = None  # of the instruction that begins a handler
    saved: int = 0  # of a recursive call: the values that it has pushed, the caller's link first
    changes: Type = NOTHING  # the container that it stores into
    result: Type = NOTHING  # what it gives
    container: Type = NOTHING  # that it indexes or loops over, with those inside if it has several indexes


@dataclass(frozen=True)
class LoopSpan:
    """Where a loop of the IR lies."""

    header: int  # the position at which each iteration begins
    positions: range


@dataclass(eq=False)
class Bytecode:
    summary: Summary
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[Label, int] = field(
        default_factory=dict
    )  # those that something jumps to or calls, and handlers
    slots: int = 0
    inputs: int = 0  # values that the host sends with each launch
    global_names: dict[Slot, str] = field(default_factory=dict)
    global_types: dict[int, Type] = field(default_factory=dict)  # all that each of those slots may hold
    known: dict[int, dict[int, Type]] = field(default_factory=dict)  # what slots hold at a position
    loops: list[LoopSpan] = field(default_factory=list)  # each before those inside it
    reference_slots: int = 0  # a bit for each that may ever hold a reference
    # The origins whose arrays share no items with those of another.
    own_arrays: frozenset[object] = frozenset()

    @functools.cached_property
    def effects(self) -> Effect:
        return functools.reduce(operator.or_, {step.opcode.effects for step in self.instructions})

    @functools.cached_property
    def stepping(self) -> Slot | None:
        """What makes it halt at each statement, if it was compiled for the debugger."""
        return next((slot for slot, name in self.global_names.items() if name == STEPPING), None)

    def types_at(self, position: int) -> dict[int, Type]:
        return self.global_types | self.known.get(position, {})

    def target_of(self, step: Instruction) -> int | None:
        """The position that it may jump to, or calls."""
        return self.labels[first] if isinstance(first := step.fields[0], Label) else None


@dataclass(frozen=True)
class Addresses:
    """Where the linker has put a program, which its machine code needs to know."""

    slots: int
    spare: int  # the words below this offset from them are the machine code's own
    instructions: Sequence[int]  # and their end
    routines: Mapping[str, int]
    words: Mapping[str, int]  # the heap's record, and what core_id, core_count and physical_core_id read
    bytes_to_add: Callable[[Iterable[str]], int]  # for those routines, beyond what the bytecode brings
