"""The nodes that end a basic block."""

from collections.abc import Callable
from dataclasses import dataclass

from epy.compiler.ir.core import Operand, Terminator, Types, Variable
from epy.compiler.types import (
    INT,
    NONE,
    ZERO,
    KnownFunction,
    Type,
    channel_items,
    dtypes_in,
    item_type,
    tags_of,
    with_tags,
)
from epy.machine.faults import Fault
from epy.machine.values import Tag

TypeOf = Callable[[Operand], Type]


@dataclass(eq=False)
class Jump(Terminator):
    """Goes to its one target."""

    opcode = "jump"


@dataclass(eq=False)
class Return(Terminator):
    """Ends the function."""

    opcode = "return"
    value: Operand


@dataclass(eq=False)
class Fail(Terminator):
    """Always faults. `subject` goes into the message."""

    opcode = "fail"
    fault: Fault
    subject: str = ""


class Branch(Terminator):
    """Goes to its first target if a test holds, and else to its second."""

    def outcomes(self, type_of: TypeOf) -> tuple[Types | None, Types | None]:
        """What it teaches of variables on each of its edges, or None for an edge that it never takes."""
        return {}, {}


def narrowed(operand: Operand, type_: Type) -> Types | None:
    if not type_:
        return None
    return {operand.home: type_} if isinstance(operand, Variable) else {}


@dataclass(eq=False)
class Compare(Branch):
    """`left < right`, or another of Python's six comparisons."""

    opcode = "jump_order"
    symbol: str
    left: Operand
    right: Operand

    def outcomes(self, type_of: TypeOf) -> tuple[Types | None, Types | None]:
        sides = [type_of(self.left), type_of(self.right)]
        are_dtypes = all(
            tags_of(side) == {Tag.FUNCTION} and len(side) == len(dtypes_in(side)) == 1 for side in sides
        )
        if not are_dtypes or self.symbol not in ("==", "!="):
            return {}, {}
        return (
            ({}, None)
            if (dtypes_in(sides[0]) == dtypes_in(sides[1])) == (self.symbol == "==")
            else (None, {})
        )


@dataclass(eq=False)
class Is(Branch):
    """`left is right`"""

    opcode = "jump_is"
    left: Operand
    right: Operand

    def outcomes(self, type_of: TypeOf) -> tuple[Types | None, Types | None]:
        possible, marker = type_of(self.left), type_of(self.right)
        if len(marker) > 1 or not all(isinstance(atom, KnownFunction) and atom.is_marker for atom in marker):
            return {}, {}
        may_be_it = marker <= possible or Tag.FUNCTION in possible
        return narrowed(self.left, marker) if may_be_it else None, narrowed(self.left, possible - marker)


@dataclass(eq=False)
class HasTag(Branch):
    """Whether the value has one of the tags. Inference decides most of these, and then they cost nothing."""

    opcode = "jump_tag"
    value: Operand
    tags: frozenset[Tag]

    def outcomes(self, type_of: TypeOf) -> tuple[Types | None, Types | None]:
        possible = type_of(self.value)
        matching = with_tags(possible, self.tags)
        return narrowed(self.value, matching), narrowed(self.value, possible - matching)


@dataclass(eq=False)
class Truth(Branch):
    """`bool(value)`"""

    opcode = "jump_truth"
    value: Operand

    def outcomes(self, type_of: TypeOf) -> tuple[Types | None, Types | None]:
        return narrowed(self.value, type_of(self.value) - NONE - {ZERO}), {}


@dataclass(eq=False)
class RangeIsEmpty(Branch):
    """`not range(start, stop, step)`"""

    opcode = "jump_range_empty"
    start: Operand
    stop: Operand
    step: Operand


@dataclass(eq=False)
class NextInRange(Branch):
    """Whether `counter + step` is short of `stop`. If it is, the counter moves on."""

    opcode = "loop_step"
    counter: Variable
    stop: Operand
    step: Operand
    # For a `prange` that has yet to be spread: the variables that its iterations only combine into, and how.
    reductions: dict[Variable, str] | None = None
    serial_because: str = ""  # for one that could not be

    def outcomes(self, type_of: TypeOf) -> tuple[Types | None, Types | None]:
        return {self.counter.home: INT}, {}


@dataclass(eq=False)
class NextItem(Branch):
    """Whether the sequence has an item at `position`. If it has, that goes to `dest` and the position moves on."""

    opcode = "next_any"
    sequence: Operand
    position: Variable

    def outcomes(self, type_of: TypeOf) -> tuple[Types | None, Types | None]:
        assert self.dest
        item = item_type(type_of(self.sequence)) | channel_items(type_of(self.sequence))
        return {self.dest.home: item, self.position.home: INT} if item else None, {}
